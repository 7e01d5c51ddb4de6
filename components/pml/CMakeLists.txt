weft_component(pml SOURCES calls.cpp engine.cpp explain.cpp fetching.cpp inbox.cpp layer.cpp outbox.cpp tap.cpp
                   USES btl observer request)
