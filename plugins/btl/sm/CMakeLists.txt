weft_add_plugin(btl sm SOURCES path.cpp transport.cpp LIBRARIES weft::host)
