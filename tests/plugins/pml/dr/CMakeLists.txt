weft_unit_test(dr SOURCES simulation_test.cpp LIBRARIES dr_channel)
target_compile_options(dr_test PRIVATE -O1)

add_executable(dr_absence absence.c)
target_link_libraries(dr_absence PRIVATE mpi_abi)
add_test(NAME dr.absence COMMAND mpiexec --timeout 60 --mca pml dr --mca btl self,tcp --mca pml_dr_timeout 2s -n 2
                                 $<TARGET_FILE:dr_absence>)
set_tests_properties(dr.absence PROPERTIES TIMEOUT 120)
