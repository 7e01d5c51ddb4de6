weft_add_subdirectories(*)
