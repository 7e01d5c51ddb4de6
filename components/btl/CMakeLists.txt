weft_component(btl SOURCES plugin.cpp USES framework progress runtime)
