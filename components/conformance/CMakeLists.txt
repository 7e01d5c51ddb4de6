# Not part of libweft.so: only `weft check` and the tests need it.
weft_headers(conformance USES btl)
add_library(weft_conformance STATIC checks.cpp rig.cpp)
target_link_libraries(weft_conformance PUBLIC weft weft::conformance)
