// Jobs that hang. The argument says how.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank;
static int size;
static int value;

static void receive(int from, int tag) { MPI_Recv(&value, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

static void near_misses(MPI_Comm other) {
  if (rank == 0) return receive(1, 7);
  MPI_Send(&value, 1, MPI_INT, 0, rank == 1 ? 8 : 7, MPI_COMM_WORLD);
  MPI_Send(&value, 1, MPI_INT, 0, 7, other);
}

static void mismatch(void) {
  if (rank == 0) MPI_Bcast(&value, 1, MPI_INT, 1, MPI_COMM_WORLD);
  if (rank == 1) MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 1, MPI_COMM_WORLD);
}

static void assorted(MPI_Comm other) {
  MPI_Request requests[2];
  if (rank == 0) pause();
  if (rank == 1) MPI_Probe(MPI_ANY_SOURCE, 3, other, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2; ++i) MPI_Irecv(NULL, 0, MPI_INT, i, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
  if (rank == 2) MPI_Waitany(2, requests, &value, MPI_STATUS_IGNORE);
  for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm other;
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  MPI_Comm_set_name(other, "halo\n");
  MPI_Barrier(MPI_COMM_WORLD);
  printf("ready %d %d\n", rank, getpid());
  fflush(stdout);

  if (strcmp(argv[1], "sends") == 0) MPI_Ssend(&value, 1, MPI_INT, 1 - rank, rank, MPI_COMM_WORLD);
  if (strcmp(argv[1], "ring") == 0) receive(rank == 0 ? 1 : rank % (size - 1) + 1, 7);
  if (strcmp(argv[1], "near_misses") == 0) near_misses(other);
  if (strcmp(argv[1], "mismatch") == 0) mismatch();
  if (strcmp(argv[1], "absent") == 0) rank == 0 ? receive(1, 7) : (void)MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(argv[1], "assorted") == 0) assorted(other);
  return MPI_Finalize();
}
