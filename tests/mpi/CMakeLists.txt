weft_mpi_test(attributes RANKS 1)
weft_mpi_test(awkward_collectives RANKS 3 4)
weft_mpi_test(awkward_types RANKS 1 2)
weft_mpi_test(communicators RANKS 1 2 5 LABELS threads)
weft_mpi_test(collective_promises RANKS 1 2 3 6 LABELS threads)
weft_mpi_test(completion RANKS 1 2)
weft_mpi_test(datatypes RANKS 2)
weft_mpi_test(disagreeing_collectives RANKS 2 5)
weft_mpi_test(environment RANKS 2)
weft_mpi_test(errors RANKS 2)
weft_mpi_test(exchanges RANKS 2)
weft_mpi_test(huge RANKS 2)
weft_mpi_test(lifetimes RANKS 2 4)
weft_mpi_test(matching RANKS 1 2 3)
weft_mpi_test(promptness RANKS 1 2 LABELS threads)
weft_mpi_test(random_collectives RANKS 1 2 3 4 5 6 7 8 9)
weft_mpi_test(resources RANKS 2)
weft_mpi_test(send_modes RANKS 1 2 3)
weft_mpi_test(soak RANKS 3 LABELS threads)
set_source_files_properties(soak.c PROPERTIES COMPILE_OPTIONS -O2) # or checking bytes takes most of its time
weft_mpi_test(threads RANKS 2 LABELS threads)
weft_mpi_test(topologies RANKS 1 7)

# Thresholds so low that short data takes the algorithms for long data and many ranks.
weft_mpi_rerun(by_messages PROGRAMS random_collectives MCA coll basic coll_basic_flat_ranks 1 coll_basic_star_ranks 1
               coll_basic_ring_ranks 2 coll_basic_short_block 64 coll_basic_short_alltoall_block 32 coll_basic_long_block 256
               coll_basic_long_reduction 64 coll_basic_reduction_round 4KiB)
weft_mpi_rerun(by_messages PROGRAMS collective_promises disagreeing_collectives MCA coll basic
               coll_basic_star_ranks 1 coll_basic_ring_ranks 5)
add_test(NAME mpi.disagreeing_collectives.fatally COMMAND mpiexec --timeout 240 -n 4
                                                          $<TARGET_FILE:disagreeing_collectives_standard> fatally)
set_tests_properties(mpi.disagreeing_collectives.fatally PROPERTIES LABELS mpi PASS_REGULAR_EXPRESSION "counts disagree")

foreach(style string loop)
  weft_mpi_rerun(${style}_copies PROGRAMS awkward_collectives datatypes exchanges soak MCA copy_style ${style})
endforeach()

# Each protocol over shared memory and tcp, and dr over a network with every fault.
set(point_to_point completion exchanges lifetimes matching send_modes threads)
weft_mpi_rerun(uniq PROGRAMS soak resources ${point_to_point} MCA pml uniq)
weft_mpi_rerun(dr PROGRAMS soak resources ${point_to_point} MCA pml dr)
foreach(pml ob1 uniq dr)
  weft_mpi_rerun(tcp_${pml} PROGRAMS soak resources MCA btl self,tcp pml ${pml})
endforeach()
weft_mpi_rerun(tcp PROGRAMS huge MCA btl self,tcp)
weft_mpi_rerun(dr PROGRAMS huge MCA pml dr)
weft_mpi_rerun(faults PROGRAMS soak MCA pml dr btl self,fault btl_fault_transport tcp btl_fault_drop 0.01
               btl_fault_duplicate 0.01 btl_fault_reorder 0.01 btl_fault_corrupt 0.01)
weft_mpi_rerun(short_of_credit PROGRAMS soak MCA pml_unexpected_limit 64KiB)
