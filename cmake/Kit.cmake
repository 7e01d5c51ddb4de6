# What a plugin author builds against: find_package(Weft), and an example. weft_component installs the headers.

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

target_include_directories(weft INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(weft INTERFACE $<INSTALL_INTERFACE:fmt::fmt>)
install(EXPORT Weft NAMESPACE Weft:: FILE WeftTargets.cmake DESTINATION lib/cmake/Weft)
install(FILES cmake/WeftConfig.cmake cmake/WeftPlugin.cmake cmake/plugin.map
              ${PROJECT_BINARY_DIR}/WeftConfigVersion.cmake
        DESTINATION lib/cmake/Weft)
install(DIRECTORY plugins/example DESTINATION share/weft)
