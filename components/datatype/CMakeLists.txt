weft_component(
  datatype
  USES core
  SOURCES constructors.cpp convertor.cpp datatype.cpp layout.cpp mover.cpp predefined.cpp reduction.cpp run_list.cpp
          signature.cpp)
# Fused multiplication would round a complex product differently from one processor to another.
set_source_files_properties(reduction.cpp PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-ffp-contract=off")
