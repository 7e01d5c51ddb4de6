weft_unit_test(sm_policies SOURCES policies_test.cpp LIBRARIES weft::btl weft::host)
target_include_directories(sm_policies_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins/btl/sm)
