/* Makes the mistake that its argument names, on the last rank. The others wait for a message that never comes. */
#include <mpi.h>
#include <string.h>

int main(int argc, char** argv) {
  const char* mistake = argv[argc - 1];
  int rank, ranks;
  MPI_File file;
  if (strcmp(mistake, "early") == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (strcmp(mistake, "counts") == 0) {
    /* The last rank alone takes the reduction for a long one, and so waits for a second round. */
    static int numbers[8193];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Allreduce(MPI_IN_PLACE, numbers, rank < ranks - 1 ? 4096 : 8193, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank < ranks - 1) MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (strcmp(mistake, "rank") == 0) MPI_Send(&rank, 1, MPI_INT, 5, 0, MPI_COMM_WORLD);
  if (strcmp(mistake, "file") == 0) MPI_File_open(MPI_COMM_SELF, "x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  if (strcmp(mistake, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 42);
  if (strcmp(mistake, "twice") == 0) MPI_Init(&argc, &argv);
  MPI_Finalize();
  if (strcmp(mistake, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(mistake, "late-group") == 0)
    MPI_Comm_create_from_group(MPI_GROUP_EMPTY, "tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &(MPI_Comm){MPI_COMM_NULL});
  return 0;
}
