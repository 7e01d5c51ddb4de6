weft_add_plugin(coll basic SOURCES hosts.cpp movement.cpp planner.cpp reductions.cpp LIBRARIES weft::communicator)
