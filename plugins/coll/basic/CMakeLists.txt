weft_add_plugin(coll basic SOURCES movement.cpp planner.cpp reductions.cpp)
