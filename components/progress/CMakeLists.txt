weft_component(progress SOURCES helper.cpp lock.cpp sources.cpp waiting.cpp yielding.cpp USES core
                        LIBRARIES weft::runtime)
