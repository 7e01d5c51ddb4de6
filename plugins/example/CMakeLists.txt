# A Weft transport as a project of its own. Copy this folder to start yours.
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=WEFT_PREFIX && cmake --build build
#   weft check build/btl_unix.so
#   mpiexec -n 2 --mca plugin_path build --mca btl self,unix ./program
cmake_minimum_required(VERSION 3.22)
set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Debug, Release or RelWithDebInfo")
project(UnixTransport LANGUAGES CXX)

find_package(Weft REQUIRED)
weft_add_plugin(btl unix SOURCES unix.cpp)
