weft_unit_test(fault SOURCES fault_test.cpp LIBRARIES weft::fault weft_conformance)
add_dependencies(fault_test btl_fault btl_sm)

weft_conformance_test(fault fault)
weft_conformance_test(fault_delayed fault WEFT_MCA_btl_fault_transport=sm WEFT_MCA_btl_fault_delay=0.05
                      WEFT_MCA_btl_fault_reorder=0.05)
