find_package(GTest REQUIRED)
include(MpiTests)

# Optimising test code costs far more time than it saves.
add_compile_options(-O0)
set(CMAKE_BUILD_WITH_INSTALL_RPATH OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

# weft_unit_test(NAME SOURCES file... [LIBRARIES target...] [LABELS label...])
#
# A GoogleTest program that runs as one process. WEFT_PREFIX is the build tree, which is laid out like a prefix.
function(weft_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE weft fmt::fmt GTest::gmock_main ${arg_LIBRARIES})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS "${arg_LABELS}"
                                          ENVIRONMENT WEFT_PREFIX=${PROJECT_BINARY_DIR})
endfunction()

weft_add_subdirectories(*)
weft_add_subdirectories(components/*)
weft_add_subdirectories(plugins/*/*)
