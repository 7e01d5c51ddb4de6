weft_add_plugin(pml uniq SOURCES uniq.cpp)
