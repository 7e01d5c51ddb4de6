weft_add_fabric_plugin(ucx PACKAGE ucx>=1.13 BACK_END link.cpp transport.cpp worker.cpp)
