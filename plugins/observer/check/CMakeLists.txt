# Valgrind's requests are macros in a header, and do nothing in a process that it does not run.
find_path(VALGRIND_INCLUDE_DIR valgrind/memcheck.h REQUIRED)
weft_add_plugin(observer check SOURCES check.cpp)
target_include_directories(observer_check SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIR})

configure_file(valgrind.supp ${PROJECT_BINARY_DIR}/share/weft/valgrind.supp COPYONLY)
install(FILES valgrind.supp DESTINATION share/weft)
