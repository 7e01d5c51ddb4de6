weft_component(core SOURCES long_copy.cpp USES framework)
