weft_component(communicator SOURCES attributes.cpp groups.cpp info.cpp topology.cpp USES collective runtime)
