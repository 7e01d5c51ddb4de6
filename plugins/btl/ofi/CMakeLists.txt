weft_add_fabric_plugin(ofi PACKAGE libfabric>=1.17 BACK_END domain.cpp link.cpp provider.cpp transport.cpp)
