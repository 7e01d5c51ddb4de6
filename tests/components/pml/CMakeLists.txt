weft_unit_test(pml SOURCES matching_test.cpp protocol_test.cpp LIBRARIES weft::pml)
