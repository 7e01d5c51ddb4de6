// The program that `./dev demo` runs: two ranks bounce messages, check them, and print latency and bandwidth.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { longest_message = 4 << 20 };
static const double shortest_run_seconds = 0.1;

static void bounce(int rank, char* sent, char* received, int bytes, long rounds) {
  for (long round = 0; round < rounds; ++round) {
    if (rank == 0) MPI_Send(sent, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(received, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(received, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

// The time that a message takes one way. The rounds double until they take long enough to time.
static double one_way_seconds(int rank, char* sent, char* received, int bytes) {
  for (long rounds = 1;; rounds *= 2) {
    const double start = MPI_Wtime();
    bounce(rank, sent, received, bytes, rounds);
    double seconds = MPI_Wtime() - start;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (seconds >= shortest_run_seconds) return seconds / (2.0 * (double)rounds);
  }
}

static void require(int holds, const char* otherwise) {
  if (holds) return;
  fprintf(stderr, "ping_pong: %s\n", otherwise);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

int main(int argc, char** argv) {
  static char sent[longest_message];
  static char received[longest_message];
  for (int i = 0; i < longest_message; ++i) sent[i] = (char)(1 + i % 127);

  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  require(size == 2, "needs two ranks");

  if (rank == 0) printf("\n%10s %14s %18s\n", "bytes", "latency (us)", "bandwidth (MB/s)");
  for (int bytes = 1; bytes <= longest_message; bytes *= 4) {
    memset(received, 0, (size_t)bytes);
    const double seconds = one_way_seconds(rank, sent, received, bytes);
    require(memcmp(sent, received, (size_t)bytes) == 0, "a message arrived changed");
    if (rank == 0) printf("%10d %14.3f %18.1f\n", bytes, seconds * 1e6, bytes / seconds / 1e6);
  }
  MPI_Finalize();
  return EXIT_SUCCESS;
}
