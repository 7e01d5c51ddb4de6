find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(observer_recorder MODULE recorder.cpp)
target_link_libraries(observer_recorder PRIVATE weft weft::observer fmt::fmt)
set_target_properties(observer_recorder PROPERTIES PREFIX ""
                                                   LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/observers)

add_test(NAME observers COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/observers_test.py)
set(environment WEFT_PREFIX=${PROJECT_BINARY_DIR} WEFT_SANITIZE=${WEFT_SANITIZE}
                PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/components/tools)
set_tests_properties(observers PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")

weft_mpi_rerun(observed PROGRAMS send_modes matching completion lifetimes threads MCA observer check)
