# No plugin: what the libfabric and UCX transports share.

weft_headers(fabric USES btl core)
add_library(weft_fabric STATIC back_end.cpp endpoint.cpp link.cpp)
target_link_libraries(weft_fabric PUBLIC weft::fabric Weft::weft ${CMAKE_DL_LIBS})

# weft_add_fabric_plugin(NAME PACKAGE pkg-config-module BACK_END file...)
#
# Builds the plugin btl_NAME from plugin.cpp, and its back end, if the package is installed.
function(weft_add_fabric_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PACKAGE" "BACK_END")
  pkg_check_modules(weft_${name} QUIET IMPORTED_TARGET ${arg_PACKAGE})
  if(NOT weft_${name}_FOUND)
    message(STATUS "Leaving out btl/${name}: ${arg_PACKAGE} was not found")
    return()
  endif()
  weft_add_plugin(btl ${name} SOURCES plugin.cpp LIBRARIES weft_fabric)

  set(back_end btl_${name}_back_end)
  add_library(${back_end} MODULE ${arg_BACK_END})
  add_dependencies(btl_${name} ${back_end})
  target_link_libraries(${back_end} PRIVATE weft_fabric PkgConfig::weft_${name})
  target_link_options(${back_end} PRIVATE LINKER:-z,defs LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/plugin.map)
  set_target_properties(${back_end} PROPERTIES PREFIX "" OUTPUT_NAME btl_${name} INSTALL_RPATH "$ORIGIN/../.."
                        INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/weft/back-ends)
  install(TARGETS ${back_end} LIBRARY DESTINATION lib/weft/back-ends)
endfunction()
