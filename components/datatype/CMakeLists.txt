weft_component(datatype USES core SOURCES convertor.cpp datatype.cpp layout.cpp mover.cpp predefined.cpp reduction.cpp
                                          run_list.cpp)
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
