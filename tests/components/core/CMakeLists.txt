weft_unit_test(core SOURCES long_copy_test.cpp LIBRARIES weft::core)
