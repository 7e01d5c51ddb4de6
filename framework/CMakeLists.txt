weft_component(framework SOURCES error.cpp)
target_link_libraries(weft_framework_headers INTERFACE fmt::fmt)
