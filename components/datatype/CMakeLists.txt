weft_component(datatype USES core)
