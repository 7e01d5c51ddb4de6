/* What things cost in large numbers. Rank 0 prints the figures that scale.py makes its tables from.
 *
 *   scale                                                    starts and ends
 *   scale ranks                                              prints three amounts of memory
 *   scale receives|messages|cancels|communicators COUNT      prints the seconds, and the bytes for each */
#include "harness.h"

/* Resident bytes, with each shared page divided among those that map it. */
static long proportional_bytes(void) {
  char line[128];
  long kibibytes = 0;
  FILE* summary = fopen("/proc/self/smaps_rollup", "r");
  REQUIRE(summary != NULL);
  while (fgets(line, sizeof line, summary) != NULL && sscanf(line, "Pss: %ld", &kibibytes) != 1) {
  }
  fclose(summary);
  return kibibytes * 1024;
}

static long mean(long own) {
  long sum = 0;
  MPI_Allreduce(&own, &sum, 1, MPI_LONG, MPI_SUM, WORLD);
  return sum / ranks;
}

/* Means over the ranks: the heap and the memory after MPI_Init, and the memory once every pair has talked. */
static void measure_ranks(void) {
  const long heap = heap_bytes(), idle = proportional_bytes();
  MPI_Barrier(WORLD);
  for (int distance = 1; distance < ranks; distance++) {
    int word = rank;
    const int from = (rank + ranks - distance) % ranks;
    MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + distance) % ranks, 0, from, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(word == from);
  }
  MPI_Barrier(WORLD);
  const long means[] = {mean(heap), mean(idle), mean(proportional_bytes())};
  if (rank == 0) printf("%ld %ld %ld\n", means[0], means[1], means[2]);
}

struct Mark {
  double time;
  long bytes;
};

static struct Mark mark(void) {
  MPI_Barrier(WORLD);
  return (struct Mark){MPI_Wtime(), resident_bytes()};
}

static void report(int count, struct Mark before, struct Mark fullest) {
  const struct Mark end = mark();
  if (rank == 0) printf("%f %ld\n", end.time - before.time, (fullest.bytes - before.bytes) / count);
}

/* Rank 0 holds the requests or the messages, and each is matched in the order that is worst for a list. */
static void measure_requests(const char* kind, int count) {
  MPI_Request* requests = memset(allocate(count * sizeof(MPI_Request)), 0, count * sizeof(MPI_Request));
  int* data = numbered(count, 0);
  const int posted = strcmp(kind, "receives") == 0, withdrawn = strcmp(kind, "cancels") == 0;
  const int holder = posted || withdrawn ? 0 : 1;
  const struct Mark before = mark();
  for (int i = 0; rank == holder && i < count; i++) {
    if (posted) {
      MPI_Irecv(&data[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
    } else {
      (withdrawn ? MPI_Issend : MPI_Isend)(&data[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
    }
  }
  MPI_Sendrecv(NULL, 0, MPI_INT, peer, count, NULL, 0, MPI_INT, peer, count, WORLD, MPI_STATUS_IGNORE);
  const struct Mark fullest = mark();
  for (int i = count - 1; i >= 0; i--) {
    if (withdrawn && rank == holder) MPI_Cancel(&requests[i]);
    if (withdrawn || rank == holder) continue;
    posted ? MPI_Send(&data[i], 1, MPI_INT, peer, i, WORLD)
           : MPI_Recv(&data[i], 1, MPI_INT, peer, i, WORLD, MPI_STATUS_IGNORE);
  }
  if (rank == holder) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  REQUIRE(is_numbered(data, count, 0));
  report(count, before, fullest);
}

static void measure_communicators(int count) {
  MPI_Comm* comms = memset(allocate(count * sizeof(MPI_Comm)), 0, count * sizeof(MPI_Comm));
  const struct Mark before = mark();
  for (int i = 0; i < count; i++) {
    int word = i;
    MPI_Comm_dup(WORLD, &comms[i]);
    MPI_Sendrecv_replace(&word, 1, MPI_INT, peer, 0, peer, 0, comms[i], MPI_STATUS_IGNORE);
    REQUIRE(word == i);
  }
  const struct Mark fullest = mark();
  for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
  report(count, before, fullest);
}

int main(int argc, char** argv) {
  start_mpi(&argc, &argv);
  const int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
  if (count > 0) {
    REQUIRE(ranks == 2);
    strcmp(argv[1], "communicators") == 0 ? measure_communicators(count) : measure_requests(argv[1], count);
  } else if (argc > 1) {
    measure_ranks();
  }
  MPI_Finalize();
  free_allocations();
  return 0;
}
