weft_component(runtime USES framework)
