weft_unit_test(ob1 SOURCES rails_test.cpp LIBRARIES weft::pml)
target_include_directories(ob1_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins/pml/ob1)
