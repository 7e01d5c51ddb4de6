weft_unit_test(tcp SOURCES network_test.cpp transport_test.cpp LIBRARIES tcp_parts weft_conformance)
add_dependencies(tcp_test btl_tcp)

weft_mpi_test(over_tcp RANKS 2 3)
foreach(pml ob1 uniq dr)
  weft_mpi_rerun(${pml} PROGRAMS over_tcp MCA btl self,tcp pml ${pml})
endforeach()
weft_mpi_rerun(tcp PROGRAMS send_modes matching completion lifetimes threads awkward_types MCA btl self,tcp)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME networks COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/networks_test.py)
set(environment WEFT_PREFIX=${PROJECT_BINARY_DIR} OVER_TCP=$<TARGET_FILE:over_tcp_standard>
                PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/components/tools)
set_tests_properties(networks PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
