pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

# The protocol apart from the plugin, so that the simulation can run it.
add_library(dr_channel OBJECT acknowledging.cpp channel.cpp sending.cpp)
target_include_directories(dr_channel PUBLIC .)
target_link_libraries(dr_channel PUBLIC weft::pml PkgConfig::isal)

weft_add_plugin(pml dr SOURCES dr.cpp LIBRARIES dr_channel)
