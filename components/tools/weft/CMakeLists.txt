find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weft_tool ${sources})
target_include_directories(weft_tool PRIVATE .)
set_target_properties(weft_tool PROPERTIES OUTPUT_NAME weft)
target_link_libraries(weft_tool PRIVATE weft_conformance weft_substitution CLI11::CLI11 nlohmann_json::nlohmann_json
                                        ${YAML_CPP_LIBRARIES})
# Its libraries are slow to optimise, so only the files that read a job's output while it is timed get that.
list(FILTER sources EXCLUDE REGEX "/compare/(runner|workload)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS weft_tool RUNTIME DESTINATION bin)

# Rewrites docs/parameters.md. weft_add_plugin makes it depend on each plugin.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_custom_target(parameter-reference
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/reference.py $<TARGET_FILE:weft_tool> VERBATIM)
