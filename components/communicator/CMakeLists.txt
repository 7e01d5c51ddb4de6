weft_component(communicator SOURCES attributes.cpp groups.cpp info.cpp USES collective runtime)
