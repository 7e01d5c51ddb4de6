weft_component(host SOURCES host.cpp USES framework)
