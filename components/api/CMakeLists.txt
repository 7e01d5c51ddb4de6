find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

weft_headers(api USES communicator host)

file(GLOB declarations CONFIGURE_DEPENDS declarations/*.api)
file(GLOB generator_inputs CONFIGURE_DEPENDS declarations/* generator/*.py)
file(GLOB call_sources CONFIGURE_DEPENDS calls/*.cpp)
file(GLOB abi_sources CONFIGURE_DEPENDS abi/*.cpp)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(outputs ${generated}/mpi-support.md)
foreach(abi standard mpich)
  list(TRANSFORM declarations REPLACE ".*/(.*)\\.api$" "${generated}/${abi}/\\1.cpp" OUTPUT_VARIABLE ${abi}_entries)
  list(APPEND outputs ${${abi}_entries} ${generated}/${abi}/mpi.h ${generated}/${abi}/mpi_values.h
       ${generated}/${abi}/mpi_tables.h)
endforeach()

# The generator leaves unchanged files untouched, so a stamp records that it ran.
add_custom_command(
  OUTPUT ${generated}/stamp
  BYPRODUCTS ${outputs} ${PROJECT_BINARY_DIR}/include/mpi.h
  COMMAND Python3::Interpreter -B generator/generate.py declarations ${generated}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${generated}/standard/mpi.h ${PROJECT_BINARY_DIR}/include/mpi.h
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS ${generator_inputs}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating the MPI headers and entry points")
add_custom_target(mpi_generated DEPENDS ${generated}/stamp)

add_custom_target(mpi_support ${CMAKE_COMMAND} -E copy ${generated}/mpi-support.md
                                                       ${PROJECT_SOURCE_DIR}/docs/mpi-support.md)
add_dependencies(mpi_support mpi_generated)

add_library(weft_api_calls OBJECT ${call_sources})
target_link_libraries(weft_api_calls PRIVATE weft::api fmt::fmt)
target_compile_definitions(weft_api_calls PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

# A program that links TARGET gets the mpi.h of its ABI.
function(add_mpi_library target abi name soversion)
  add_library(${target} SHARED ${${abi}_entries} ${abi_sources} $<TARGET_OBJECTS:weft_api_calls>)
  add_dependencies(${target} mpi_generated)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${generated}/${abi}>)
  target_compile_definitions(${target} PRIVATE WEFT_MPICH_ABI=$<STREQUAL:${abi},mpich>)
  target_link_libraries(${target} PRIVATE weft weft::api fmt::fmt)
  target_link_options(${target} PRIVATE LINKER:-z,defs LINKER:-z,nodelete
                                        LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${soversion})
  set_source_files_properties(${${abi}_entries} PROPERTIES COMPILE_OPTIONS
                              "-Wno-unused-parameter;$<$<CXX_COMPILER_ID:GNU>:-Wno-missing-attributes>")
endfunction()

add_mpi_library(mpi_abi standard mpi_abi 1)
add_mpi_library(mpi_mpich mpich mpi 12)

# Debian's name for the MPICH library. It is a link, so that a program which asks for both names loads one library.
set(debian_name ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libmpich.so.12)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libmpi.so.12 ${debian_name} SYMBOLIC)

install(TARGETS mpi_abi LIBRARY DESTINATION lib)
install(TARGETS mpi_mpich LIBRARY DESTINATION lib NAMELINK_SKIP)
install(FILES ${debian_name} DESTINATION lib)
install(FILES ${generated}/standard/mpi.h DESTINATION include)
