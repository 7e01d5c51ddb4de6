weft_component(progress SOURCES helper.cpp lock.cpp sources.cpp waiting.cpp USES core)
