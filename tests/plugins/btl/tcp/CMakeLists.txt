weft_unit_test(tcp SOURCES network_test.cpp transport_test.cpp LIBRARIES tcp_parts weft_conformance)
add_dependencies(tcp_test btl_tcp)
