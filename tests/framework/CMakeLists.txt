add_library(sample_plugin MODULE sample_plugin.cpp)
target_link_libraries(sample_plugin PRIVATE weft weft::framework ${CMAKE_DL_LIBS})
target_link_options(sample_plugin PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map)
add_library(plain_library MODULE not_a_plugin.c)
target_compile_definitions(plain_library PRIVATE CALLEE=getpid)
add_library(unresolved_library MODULE not_a_plugin.c)
target_compile_definitions(unresolved_library PRIVATE CALLEE=no_such_function)

weft_unit_test(framework SOURCES plugins_test.cpp settings_test.cpp LIBRARIES weft::framework)
add_dependencies(framework_test sample_plugin plain_library unresolved_library)
target_compile_definitions(framework_test PRIVATE
  SAMPLE_PLUGIN="$<TARGET_FILE:sample_plugin>"
  PLAIN_LIBRARY="$<TARGET_FILE:plain_library>"
  UNRESOLVED_LIBRARY="$<TARGET_FILE:unresolved_library>")

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME info COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/info_test.py)
add_test(NAME parameter_reference
         COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/components/tools/weft/reference.py --check
                 $<TARGET_FILE:weft_tool>)
set_tests_properties(info parameter_reference PROPERTIES TIMEOUT 120 ENVIRONMENT WEFT_PREFIX=${PROJECT_BINARY_DIR})
