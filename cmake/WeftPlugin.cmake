# weft_add_plugin(KIND NAME SOURCES file... [LIBRARIES target...])
#
# Builds the plugin KIND_NAME.so, as target KIND_NAME, and installs it into lib/weft.
function(weft_add_plugin kind name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  set(target ${kind}_${name})
  add_library(${target} MODULE ${arg_SOURCES})
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_link_libraries(${target} PRIVATE Weft::weft weft::${kind} ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE LINKER:-z,defs
                                        "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${target} PROPERTIES PREFIX "" INSTALL_RPATH "$ORIGIN/..")
  if(CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft)
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lib/weft)
endfunction()
