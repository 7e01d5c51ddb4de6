#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "distance.h"
#include "kernels.h"

enum { PAGE = 4096, APART = 64, TRIES = 5, TRIPS = 40, SPINS = 2000 };

static atomic_long* counters;
static int rank;

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void open_distance_probe(void) {
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) return;
  char name[64];
  snprintf(name, sizeof name, "/weft-benchmark-%d-%.9f", (int)getpid(), now());
  int file = rank == 0 ? shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600) : -1;
  MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
  if (rank == 1) file = shm_open(name, O_RDWR, 0);
  int shared = file >= 0 && posix_fallocate(file, 0, PAGE) == 0;
  MPI_Allreduce(MPI_IN_PLACE, &shared, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (rank == 0) shm_unlink(name);
  if (shared) counters = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(counters != MAP_FAILED, "out of memory");
  if (file >= 0) close(file);
}

static void round_trip(void) {
  static long turn;
  ++turn;
  if (rank == 0) atomic_store_explicit(counters, turn, memory_order_release);
  for (long spins = 0; atomic_load_explicit(counters + APART * (1 - rank), memory_order_acquire) != turn; ++spins) {
    if (spins > SPINS) sched_yield();
  }
  if (rank == 1) atomic_store_explicit(counters + APART, turn, memory_order_release);
}

double probe_distance(void) {
  double least = 0;
  for (int try = 0; try < TRIES && counters != NULL; ++try) {
    const double start = now();
    for (int trip = 0; trip < TRIPS; ++trip) round_trip();
    const double hop = (now() - start) / (2 * TRIPS);
    if (try == 0 || hop < least) least = hop;
  }
  return least;
}
