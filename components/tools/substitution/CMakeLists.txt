# The loader maps this into every rank, so it brings no library along, not even libc or a sanitizer's.
add_library(weft_audit MODULE audit.c)
target_compile_options(weft_audit PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all)
target_link_options(weft_audit PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,defs)
install(TARGETS weft_audit LIBRARY DESTINATION lib)

add_library(weft_substitution STATIC substitution.cpp)
target_include_directories(weft_substitution PUBLIC .)
target_link_libraries(weft_substitution PUBLIC weft weft::framework)
add_dependencies(weft_substitution weft_audit)
