weft_add_plugin(coll basic SOURCES hosts.cpp movement.cpp planner.cpp reductions.cpp stages.cpp LIBRARIES weft::communicator)
