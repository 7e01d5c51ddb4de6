find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(fatal fatal.c)
target_link_libraries(fatal PRIVATE mpi_abi)

add_test(NAME api COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/api_test.py)
set_tests_properties(api PROPERTIES TIMEOUT 300 ENVIRONMENT WEFT_PREFIX=${PROJECT_BINARY_DIR})
