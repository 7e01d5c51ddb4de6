# libweft.so and the components that it is made of.

add_library(weft SHARED)
add_library(Weft::weft ALIAS weft)
target_link_options(weft PRIVATE LINKER:-z,defs LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                                 LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/libweft.map)
install(TARGETS weft EXPORT Weft LIBRARY DESTINATION lib)

# weft_headers(NAME [USES component...])
#
# Makes the current folder's headers <weft/NAME/...> for the targets that link weft::NAME, and for no others. An include
# that points the wrong way therefore fails to compile.
function(weft_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  set(root ${PROJECT_BINARY_DIR}/headers/${name})
  file(MAKE_DIRECTORY ${root}/weft)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/weft/${name} SYMBOLIC)
  list(TRANSFORM arg_USES PREPEND weft::)
  add_library(weft_${name}_headers INTERFACE)
  add_library(weft::${name} ALIAS weft_${name}_headers)
  target_include_directories(weft_${name}_headers INTERFACE ${root})
  target_link_libraries(weft_${name}_headers INTERFACE ${arg_USES})
endfunction()

# weft_component(NAME [SOURCES file...] [USES component...] [LIBRARIES target...])
#
# A part of libweft.so, whose headers are installed for plugins. LIBRARIES are outside libraries that only its sources see.
function(weft_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LIBRARIES")
  weft_headers(${name} USES ${arg_USES})
  install(DIRECTORY ./ DESTINATION include/weft/${name} FILES_MATCHING PATTERN *.hpp)
  if(arg_SOURCES)
    add_library(weft_${name} OBJECT ${arg_SOURCES})
    target_link_libraries(weft_${name} PRIVATE weft::${name} fmt::fmt Threads::Threads ${arg_LIBRARIES})
    target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:weft_${name}>)
  endif()
endfunction()

# Adds each folder that matches PATTERN and has a CMakeLists.txt.
function(weft_add_subdirectories pattern)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${pattern}/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
