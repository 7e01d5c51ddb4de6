# Built with the tests, and run by hand: scale.py says how.
add_executable(scale scale.c)
target_include_directories(scale PRIVATE ../mpi)
target_compile_definitions(scale PRIVATE JOB_SIZES=ANY_RANKS)
target_compile_options(scale PRIVATE -O2)
target_link_libraries(scale PRIVATE mpi_abi)
