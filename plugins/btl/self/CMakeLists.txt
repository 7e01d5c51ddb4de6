weft_add_plugin(btl self SOURCES self.cpp LIBRARIES weft::core)
