weft_component(matching USES core)
