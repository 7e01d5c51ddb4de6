weft_component(observer SOURCES observers.cpp USES request)
