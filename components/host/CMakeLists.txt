weft_component(host SOURCES host.cpp shared_heap.cpp USES core)
