weft_component(progress USES core)
