add_executable(mpiexec binding.cpp handover.cpp hang_report.cpp job.cpp main.cpp options.cpp output.cpp
                       pmi_server.cpp process.cpp)
target_link_libraries(mpiexec PRIVATE weft_substitution weft::runtime)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK mpiexec ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpirun SYMBOLIC)
install(TARGETS mpiexec RUNTIME DESTINATION bin)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpirun DESTINATION bin)
