weft_component(context SOURCES context.cpp group.cpp USES core)
