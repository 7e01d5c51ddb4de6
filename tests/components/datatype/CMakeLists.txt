weft_unit_test(datatype SOURCES reduction_test.cpp type_map_test.cpp LIBRARIES weft::datatype)
