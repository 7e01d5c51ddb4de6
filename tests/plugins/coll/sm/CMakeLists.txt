weft_mpi_test(shared_boards RANKS 3)
add_dependencies(shared_boards_mpi btl_tcp pml_dr)
weft_mpi_rerun(tcp PROGRAMS shared_boards MCA btl self,tcp)
weft_mpi_rerun(dr PROGRAMS shared_boards MCA pml dr)
