# Plain MPI programs, written with tests/mpi/harness.h and run under the build tree's mpiexec.

# weft_mpi_test(NAME RANKS count... [SOURCES file...] [LABELS label...])
#
# Builds NAME.c, or SOURCES, for both ABIs, as the targets NAME_standard and NAME_mpich (NAME_mpi makes both, and what
# they need to run). Each runs as one job for each count of ranks: the tests mpi.NAME.ABI.COUNT.
function(weft_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "RANKS;SOURCES;LABELS")
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.c)
  endif()
  list(JOIN arg_RANKS "," job_sizes)
  set(abis standard mpich)
  set(libraries mpi_abi mpi_mpich)
  foreach(abi library IN ZIP_LISTS abis libraries)
    add_executable(${name}_${abi} ${arg_SOURCES})
    target_include_directories(${name}_${abi} PRIVATE ${PROJECT_SOURCE_DIR}/tests/mpi)
    target_compile_definitions(${name}_${abi} PRIVATE JOB_SIZES=${job_sizes})
    target_link_libraries(${name}_${abi} PRIVATE ${library} Threads::Threads)
    set_target_properties(${name}_${abi} PROPERTIES WEFT_RANKS "${arg_RANKS}" WEFT_LABELS "mpi;${arg_LABELS}")
    _weft_add_jobs(mpi.${name}.${abi} ${name}_${abi})
  endforeach()
  add_custom_target(${name}_mpi)
  add_dependencies(${name}_mpi ${name}_standard ${name}_mpich mpiexec pml_ob1 btl_self btl_sm coll_basic coll_sm)
endfunction()

# weft_mpi_rerun(VARIANT PROGRAMS name... MCA parameter value...)
#
# Runs programs of weft_mpi_test again with other settings, in the standard ABI: the tests mpi.NAME.VARIANT.COUNT.
function(weft_mpi_rerun variant)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PROGRAMS;MCA")
  set(words)
  while(arg_MCA)
    list(POP_FRONT arg_MCA parameter value)
    list(APPEND words --mca ${parameter} ${value})
  endwhile()
  foreach(name IN LISTS arg_PROGRAMS)
    _weft_add_jobs(mpi.${name}.${variant} ${name}_standard ${words})
  endforeach()
endfunction()

function(_weft_add_jobs test program)
  get_target_property(counts ${program} WEFT_RANKS)
  get_target_property(labels ${program} WEFT_LABELS)
  foreach(count IN LISTS counts)
    add_test(NAME ${test}.${count} COMMAND mpiexec --timeout 240 ${ARGN} -n ${count} $<TARGET_FILE:${program}>)
    set_tests_properties(${test}.${count} PROPERTIES TIMEOUT 300 LABELS "${labels}")
  endforeach()
endfunction()
