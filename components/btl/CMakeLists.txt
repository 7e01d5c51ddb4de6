weft_component(btl SOURCES plugin.cpp transports.cpp USES framework progress runtime)
