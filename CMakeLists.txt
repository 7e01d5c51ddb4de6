cmake_minimum_required(VERSION 3.22)
file(STRINGS framework/version.hpp version REGEX "version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Weft VERSION ${version} DESCRIPTION "An MPI library made of plugins" LANGUAGES C CXX)

option(WEFT_TESTS "Build the tests" OFF)
option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, as given to -fsanitize=")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Components)
include(WeftPlugin)
include(Kit)

add_subdirectory(framework)
weft_add_subdirectories(components/*)
weft_add_subdirectories(plugins/*/*)
add_subdirectory(config)

include(Packages)

if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
