weft_component(request USES context datatype matching progress)
