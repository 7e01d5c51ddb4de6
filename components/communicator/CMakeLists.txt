weft_component(communicator SOURCES attributes.cpp communicator.cpp construction.cpp groups.cpp info.cpp lookout.cpp topology.cpp
                                    witness.cpp world.cpp USES collective runtime)
