weft_add_plugin(pml ob1 SOURCES ob1.cpp)
