weft_component(request SOURCES buffered_space.cpp request.cpp USES context datatype matching progress)
