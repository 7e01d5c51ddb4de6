/* Usage: benchmark [KERNEL SIZE]...
 *
 * For each pair, prints "seconds KERNEL SIZE TIME", where TIME is that of one operation. A wrong byte ends the job.
 * After each, it prints "distance TIME" if the distance between the ranks' cores is known. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "distance.h"
#include "kernels.h"

enum { BATCHES = 3, TAIL_EVENTS = 4 };
static const double batch_seconds = 0.003;

static int ascending(const void* one, const void* other) {
  const double left = *(const double*)one, right = *(const double*)other;
  return (left > right) - (left < right);
}

/* Seconds per operation, as rank 0 sees it. `elapsed` is the whole time of the slowest rank. */
static double time_batch(const Kernel* kernel, long rounds, double* elapsed) {
  long operations = 0;
  if (!takes_part(kernel)) rounds = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now();
  for (long i = 0; i < rounds; ++i) operations += kernel->round();
  const double own = now() - start;
  MPI_Allreduce(&own, elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return operations > 0 ? *elapsed / (double)operations : 0;
}

/* How many rounds fill a batch. Finding out warms the caches. */
static long calibrate(const Kernel* kernel) {
  for (long rounds = 1;; rounds *= 2) {
    double elapsed = 0;
    time_batch(kernel, rounds, &elapsed);
    if (elapsed > batch_seconds / 4) return 1 + (long)((double)rounds * batch_seconds / elapsed);
  }
}

static double typical_time(const Kernel* kernel, long rounds) {
  double times[BATCHES], elapsed = 0;
  for (int i = 0; i < BATCHES; ++i) times[i] = time_batch(kernel, rounds, &elapsed);
  qsort(times, BATCHES, sizeof *times, ascending);
  return times[BATCHES / 2];
}

static double tail_time(const Kernel* kernel) {
  const int count = TAIL_EVENTS * kernel->rarity;
  double* const times = calloc(count, sizeof *times);
  require(times != NULL, "out of memory");
  double start = now();
  for (int i = 0; i < count && takes_part(kernel); ++i) {
    const int operations = kernel->round();
    const double end = now();
    times[i] = (end - start) / operations;
    start = end;
  }
  qsort(times, count, sizeof *times, ascending);
  const double tail = times[count - TAIL_EVENTS - 1];
  free(times);
  return tail;
}

static double measure(const char* name, const char* size_text) {
  const Kernel* const kernel = find_kernel(name);
  require(kernel != NULL, "there is no kernel of that name");
  char* end = NULL;
  const long size = strtol(size_text, &end, 10);
  require(end != size_text && *end == '\0' && size >= 0 && size <= INT_MAX, "a size must be a whole number");

  open_kernel(kernel, (int)size);
  check_kernel(kernel);
  const long rounds = calibrate(kernel);
  const double seconds = kernel->rarity > 0 ? tail_time(kernel) : typical_time(kernel, rounds);
  check_kernel(kernel);
  close_kernel();
  return seconds;
}

int main(int argc, char** argv) {
  int wanted = MPI_THREAD_SINGLE, provided = 0, rank = 0;
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "threads") == 0) wanted = MPI_THREAD_MULTIPLE;
  }
  MPI_Init_thread(&argc, &argv, wanted, &provided);
  require(provided >= wanted, "this library lacks MPI_THREAD_MULTIPLE");
  require(argc % 2 == 1, "each kernel needs a size");
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1) open_distance_probe();
  for (int i = 1; i < argc; i += 2) {
    const double seconds = measure(argv[i], argv[i + 1]);
    if (rank == 0) printf("seconds %s %s %.6g\n", argv[i], argv[i + 1], seconds);
    const double distance = probe_distance();
    if (rank == 0 && distance > 0) printf("distance %.3g\n", distance);
  }
  fflush(stdout);
  MPI_Finalize();
  return 0;
}
