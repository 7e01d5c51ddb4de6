weft_add_plugin(observer monitor SOURCES monitor.cpp page.cpp)
