weft_component(btl USES framework progress runtime)
