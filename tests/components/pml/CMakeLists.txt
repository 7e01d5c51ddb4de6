weft_unit_test(pml SOURCES matching_test.cpp protocol_test.cpp LIBRARIES weft::pml)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(environment WEFT_PREFIX=${PROJECT_BINARY_DIR} WEFT_SANITIZE=${WEFT_SANITIZE}
                PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/components/tools)
foreach(name selection hardships)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endforeach()
