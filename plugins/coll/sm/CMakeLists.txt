weft_add_plugin(coll sm SOURCES board.cpp plugin.cpp streams.cpp LIBRARIES weft::host)
