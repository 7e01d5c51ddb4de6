/* Each rank in turn stays away from MPI for longer than pml_dr_timeout, rank 1 from the very start, while the other
 * waits for it. Neither may be taken for dead. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank, value = 7;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int absent = 1; absent >= 0; absent--) {
    if (rank == absent) {
      sleep(4);
      value = 0;
      MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Ssend(&value, 1, MPI_INT, absent, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Finalize();
  return value != 7;
}
