weft_component(runtime SOURCES launcher.cpp pmi.cpp pmi_wire.cpp resources.cpp USES framework LIBRARIES Boost::headers)
