weft_add_plugin(observer trace SOURCES trace.cpp)
