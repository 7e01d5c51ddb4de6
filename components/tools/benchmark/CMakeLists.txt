add_executable(weft_benchmark distance.c kernels.c main.c)
set_target_properties(weft_benchmark PROPERTIES OUTPUT_NAME benchmark INSTALL_RPATH "$ORIGIN/../../lib"
                                                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/weft)
target_link_libraries(weft_benchmark PRIVATE mpi_abi Threads::Threads)
install(TARGETS weft_benchmark RUNTIME DESTINATION libexec/weft)

# `weft compare` compiles these for other MPI libraries.
foreach(source IN ITEMS distance.h distance.c kernels.h kernels.c main.c)
  configure_file(${source} ${PROJECT_BINARY_DIR}/share/weft/benchmark/${source} COPYONLY)
  install(FILES ${source} DESTINATION share/weft/benchmark)
endforeach()
