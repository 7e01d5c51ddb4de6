// MPI_Alloc_mem and MPI_Free_mem.
#pragma once

#include <cstddef>

#include <weft/communicator/info.hpp>

namespace weft::api {

/// Honours the hint mpi_minimum_memory_alignment.
void* allocate_memory(std::size_t size, const Info* hints);
void free_memory(void* base);

}  // namespace weft::api
