weft_unit_test(dr SOURCES simulation_test.cpp LIBRARIES dr_channel)
target_compile_options(dr_test PRIVATE -O1)
