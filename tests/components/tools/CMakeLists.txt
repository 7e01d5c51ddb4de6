find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(mpiexec_sources ${PROJECT_SOURCE_DIR}/components/tools/mpiexec)
weft_unit_test(placement SOURCES placement_test.cpp ${mpiexec_sources}/binding.cpp
                         LIBRARIES weft::runtime weft_substitution)
target_include_directories(placement_test PRIVATE ${mpiexec_sources})

set(compare_sources ${PROJECT_SOURCE_DIR}/components/tools/weft/compare)
weft_unit_test(statistics SOURCES statistics_test.cpp ${compare_sources}/statistics.cpp)
target_include_directories(statistics_test PRIVATE ${compare_sources})

set(scripts mpiexec endings deaths hangs pmi hydra slurm compare)
if(NOT WEFT_SANITIZE)
  list(APPEND scripts install)
endif()
foreach(name IN LISTS scripts)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT WEFT_PREFIX=${PROJECT_BINARY_DIR})
endforeach()
