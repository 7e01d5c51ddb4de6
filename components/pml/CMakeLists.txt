weft_component(pml SOURCES calls.cpp emitting.cpp engine.cpp explain.cpp fetching.cpp inbox.cpp layer.cpp outbox.cpp
                           tap.cpp
                   USES btl observer request)

# Merging neighbouring fields into one wide load stalls it on the narrow stores that have just filled them.
target_compile_options(weft_pml_headers INTERFACE -fno-tree-slp-vectorize)
