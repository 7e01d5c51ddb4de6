weft_component(collective USES pml)
add_library(weft::coll ALIAS weft_collective_headers)
