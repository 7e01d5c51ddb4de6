// A rank for the launchers' tests: `rank SCENARIO [NUMBER [CALL]]`. Where one rank misbehaves, it is rank 1.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int rank;
static int size;

static void pass_round(void) {
  enum { count = 1 << 17 };
  static int sent[count];
  static int received[count];
  const int previous = (rank + size - 1) % size;
  for (int i = 0; i < count; ++i) sent[i] = i ^ rank;
  MPI_Sendrecv(sent, count, MPI_INT, (rank + 1) % size, 0, received, count, MPI_INT, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < count; ++i) {
    if (received[i] != (i ^ previous)) MPI_Abort(MPI_COMM_WORLD, 99);
  }
}

// Passes a long message round the ranks, and says where each one is.
static void ring(void) {
  pass_round();

  MPI_Comm host;
  int neighbours = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &neighbours);
  MPI_Comm_free(&host);
  printf("rank %d of %d, %d here\n", rank, size, neighbours);
}

static void stream_until_stopped(void) {
  for (int stopped = 0; !stopped;) {
    pass_round();
    stopped = access("stop", F_OK) == 0;
    MPI_Bcast(&stopped, 1, MPI_INT, 0, MPI_COMM_WORLD);
    usleep(2000);
  }
}

// Exchanges long messages, whatever becomes of them.
static void survive_until_stopped(void) {
  static char data[1 << 20];
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (; access("stop", F_OK) != 0; usleep(2000)) {
    MPI_Sendrecv_replace(data, sizeof data, MPI_BYTE, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

// Makes the collective that is named again and again, from every root in turn.
static void repeat(const char* call, int times) {
  enum { count = 64 };
  int* given = (int*)calloc((size_t)size * count, sizeof(int));
  int taken[count];
  for (int i = 0; i < times; ++i) {
    if (strcmp(call, "barrier") == 0) MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(call, "bcast") == 0) MPI_Bcast(given, count, MPI_INT, i % size, MPI_COMM_WORLD);
    if (strcmp(call, "allreduce") == 0) MPI_Allreduce(given, taken, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (strcmp(call, "iallreduce") == 0) {
      MPI_Request request;
      MPI_Iallreduce(given, taken, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    if (strcmp(call, "reduce-scatter") == 0) {
      MPI_Reduce_scatter_block(given, taken, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
  }
  free(given);
}

static void print_surroundings(void) {
  int* app = NULL;
  int known = 0;
  struct rlimit files;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &known);
  getrlimit(RLIMIT_NOFILE, &files);
  printf("rank %d app %d files %ld\n", rank, known ? *app : -1, (long)files.rlim_cur);
}

static void say_ready(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  printf("ready %d %d\n", rank, (int)getpid());
  fflush(stdout);
}

int main(int argc, char** argv) {
  const char* scenario = argc > 1 ? argv[1] : "ring";
  const int number = argc > 2 ? atoi(argv[2]) : 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  if (strcmp(scenario, "ring") == 0) ring();
  if (strcmp(scenario, "surroundings") == 0) print_surroundings();
  if (strcmp(scenario, "repeat") == 0 && argc > 3) repeat(argv[3], number);
  if (strcmp(scenario, "compute") == 0) {
    say_ready();
    for (;;) pause();
  }
  if (strcmp(scenario, "wait") == 0) {
    say_ready();
    MPI_Recv(NULL, 0, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (strcmp(scenario, "wait-for-any") == 0) {
    say_ready();
    MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (strcmp(scenario, "stream") == 0) {
    say_ready();
    stream_until_stopped();
  }
  if (strcmp(scenario, "survive") == 0) {
    say_ready();
    survive_until_stopped();
  }
  if (strcmp(scenario, "abort") == 0 && rank == 1) {
    printf("last words\n");
    MPI_Abort(MPI_COMM_WORLD, number);
  }
  if (strcmp(scenario, "leave") == 0 && rank == 1) _exit(number);
  if (strcmp(scenario, "unreceived") != 0) {
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (rank == 1) {
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  } else {
    usleep(10000);
  }
  MPI_Finalize();

  if (strcmp(scenario, "fail-late") == 0) {
    if (rank == 1) return number;
    usleep(400000);
    printf("results saved\n");
  }
  return EXIT_SUCCESS;
}
