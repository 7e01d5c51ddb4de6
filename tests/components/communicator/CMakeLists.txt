weft_unit_test(communicator SOURCES communicator_test.cpp LIBRARIES weft::communicator)
