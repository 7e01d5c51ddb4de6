weft_component(core SOURCES instruction_set.cpp long_copy.cpp USES framework)
