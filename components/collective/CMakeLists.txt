weft_component(collective SOURCES background.cpp collectives.cpp op.cpp schedule.cpp scratch.cpp USES pml)
add_library(weft::coll ALIAS weft_collective_headers)
