/* Linked into the benchmark, this damages the last byte of each large message, which a timed round does not look at. */
#include <mpi.h>

static int damage(int error, const void* buffer, int count, MPI_Datatype type) {
  MPI_Aint start, extent;
  PMPI_Type_get_extent(type, &start, &extent);
  if (count * extent > 1000) ((char*)buffer)[count * extent - 1] ^= 1;
  return error;
}

int MPI_Recv(void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  return damage(PMPI_Recv(buffer, count, type, from, tag, comm, status), buffer, count, type);
}

int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
  damage(MPI_SUCCESS, buffer, count, type);
  return PMPI_Isend(buffer, count, type, to, tag, comm, request);
}

int MPI_Allreduce(const void* terms, void* sums, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return damage(PMPI_Allreduce(terms, sums, count, type, op, comm), sums, count, type);
}
