add_library(faithless_transport MODULE faithless_transport.cpp)
target_link_libraries(faithless_transport PRIVATE weft weft::btl)

# Holds the example to this project's warnings and linter. The test builds it afresh, as a user would.
add_library(example_transport OBJECT ${PROJECT_SOURCE_DIR}/plugins/example/unix.cpp)
target_link_libraries(example_transport PRIVATE weft::btl)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME check COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_test.py)
set_tests_properties(check PROPERTIES TIMEOUT 300
  ENVIRONMENT "WEFT_PREFIX=${PROJECT_BINARY_DIR};FAITHLESS_PLUGIN=$<TARGET_FILE:faithless_transport>")

if(NOT WEFT_SANITIZE)
  set(programs send_modes_standard matching_mpich awkward_types_standard)
  list(TRANSFORM programs REPLACE .+ $<TARGET_FILE:\\0>)
  list(JOIN programs : programs)
  set(environment WEFT_PREFIX=${PROJECT_BINARY_DIR} MPI_PROGRAMS=${programs}
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/components/tools)
  add_test(NAME example COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/example_test.py)
  set_tests_properties(example PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
endif()
