weft_add_plugin(coll sm SOURCES board.cpp plugin.cpp reductions.cpp streams.cpp LIBRARIES weft::host)
