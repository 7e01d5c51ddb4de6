# find_package(Weft) gives weft_add_plugin(), for building a plugin. An MPI program wants find_package(MPI) instead.

include(CMakeFindDependencyMacro)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/WeftTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/WeftPlugin.cmake)
