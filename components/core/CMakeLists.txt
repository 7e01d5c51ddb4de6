weft_component(core USES framework)
