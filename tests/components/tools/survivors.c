// `survivors VICTIM ROUNDS`: after so many rounds of collectives the victim is killed, and the others make one more.
// Each then says how many calls of that round failed, names any call that succeeded wrongly, and waits to be ended.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONG = 10000, MOST_RANKS = 8 };
enum Call { BARRIER, BCAST, REDUCE, ALLREDUCE, ALLGATHER, REDUCE_SCATTER, CALLS };

static int rank, ranks, is_blocking, someone_is_dead;
static int out[LONG * MOST_RANKS], in[LONG * MOST_RANKS];
static MPI_Request request;

static int finish(int error) { return error != MPI_SUCCESS ? error : MPI_Wait(&request, MPI_STATUS_IGNORE); }

#define IN_FORM(Name, name, ...) (is_blocking ? MPI_##Name(__VA_ARGS__) : finish(MPI_I##name(__VA_ARGS__, &request)))

static int make(enum Call call, int count, int root) {
  switch (call) {
    case BARRIER:
      return IN_FORM(Barrier, barrier, MPI_COMM_WORLD);
    case BCAST:
      return IN_FORM(Bcast, bcast, rank == root ? out : in, count, MPI_INT, root, MPI_COMM_WORLD);
    case REDUCE:
      return IN_FORM(Reduce, reduce, out, in, count, MPI_INT, MPI_SUM, root, MPI_COMM_WORLD);
    case ALLREDUCE:
      return IN_FORM(Allreduce, allreduce, out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    case ALLGATHER:
      return IN_FORM(Allgather, allgather, out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
    default:
      return IN_FORM(Reduce_scatter_block, reduce_scatter_block, out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
}

// Every element that a rank gives is `base` plus its rank.
static int is_right(enum Call call, int count, int root, int base) {
  if (call == BARRIER) return !someone_is_dead;
  if ((call == BCAST && rank == root) || (call == REDUCE && rank != root)) return 1;
  const int sum = ranks * base + ranks * (ranks - 1) / 2;
  for (int i = 0; i < (call == ALLGATHER ? count * ranks : count); ++i) {
    if (in[i] != (call == BCAST ? base + root : call == ALLGATHER ? base + i / count : sum)) return 0;
  }
  return 1;
}

static int fails(enum Call call, int count, int root) {
  static int base;
  base += ranks;
  for (int i = 0; i < count * ranks; ++i) out[i] = base + rank, in[i] = -1;
  if (make(call, count, root) != MPI_SUCCESS) return 1;
  if (!is_right(call, count, root, base)) {
    printf("rank %d is wrong in call %d of %d ints, with root %d and blocking %d\n", rank, call, count, root,
           is_blocking);
  }
  return 0;
}

static int failures_in_a_round(void) {
  int failures = 0;
  for (is_blocking = 1; is_blocking >= 0; --is_blocking) {
    for (int call = 0; call < CALLS; ++call) {
      for (int root = 0; root < (call == BCAST || call == REDUCE ? ranks : 1); ++root) {
        failures += fails((enum Call)call, 1, root);
        failures += fails((enum Call)call, LONG, root);
      }
    }
  }
  return failures;
}

int main(int argc, char** argv) {
  alarm(120);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc != 3 || ranks > MOST_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
  for (long round = strtol(argv[2], NULL, 10); round > 0; --round) failures_in_a_round();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == strtol(argv[1], NULL, 10)) raise(SIGKILL);

  someone_is_dead = 1;
  printf("rank %d saw %d failures\n", rank, failures_in_a_round());
  fflush(stdout);
  return pause();
}
