weft_component(pml USES btl request)
