# libFuzzer targets. An ordinary build only compiles them. To run one, with clang installed:
#
#   cmake --build build/release --target fuzz_engine && build/release/tests/bin/fuzz_engine -max_total_time=600
#
# What one finds becomes an ordinary test, beside the others of the code that it found it in.

find_program(WEFT_CLANG clang++)

# weft_fuzzer(NAME SOURCES file... LIBRARIES target... [LINK flag...])
#
# SOURCES, named from the top of the tree, are built again with instrumentation. All else comes from libweft.so.
function(weft_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LINK")
  add_library(fuzz_${name}_object OBJECT ${name}.cpp)
  target_link_libraries(fuzz_${name}_object PRIVATE ${arg_LIBRARIES})
  if(NOT WEFT_CLANG OR WEFT_SANITIZE)
    return()
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_target(fuzz_${name}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${WEFT_CLANG} -std=c++20 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
            "-I$<JOIN:$<TARGET_PROPERTY:fuzz_${name}_object,INCLUDE_DIRECTORIES>,;-I>"
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp ${arg_SOURCES} $<TARGET_FILE:weft> -lfmt ${arg_LINK}
            -Wl,-rpath,$<TARGET_FILE_DIR:weft> -o ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz_${name}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

weft_fuzzer(engine LIBRARIES weft::pml
            SOURCES components/pml/emitting.cpp components/pml/engine.cpp components/pml/fetching.cpp
                    components/pml/inbox.cpp components/pml/outbox.cpp)
weft_fuzzer(dr LIBRARIES dr_channel LINK -lisal
            SOURCES plugins/pml/dr/acknowledging.cpp plugins/pml/dr/channel.cpp plugins/pml/dr/sending.cpp)
weft_fuzzer(tcp SOURCES plugins/btl/tcp/greeting.cpp plugins/btl/tcp/stream.cpp LIBRARIES tcp_parts
            LINK $<TARGET_FILE:tcp_parts> -lnettle)
weft_fuzzer(pmi SOURCES components/runtime/pmi_wire.cpp components/tools/mpiexec/pmi_server.cpp
            LIBRARIES weft::runtime)
weft_fuzzer(parameters SOURCES framework/detail/text.cpp framework/detail/value.cpp LIBRARIES weft::framework)
