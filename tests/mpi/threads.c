/* Several threads of a rank in MPI at once. */
#include <pthread.h>

#include "harness.h"

enum { THREADS = 3, WINDOW = 8, SLOT = 32768 };

struct Lane {
  int tag, *out, *in;
};

static void* exchange_lane(void* argument) {
  const struct Lane* lane = argument;
  MPI_Request requests[2 * WINDOW];
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < WINDOW; i++) {
      const int n = i % 2 ? SLOT : SMALL, first = 1000 * lane->tag + 10 * round + i;
      MPI_Isend(number(lane->out + i * SLOT, n, first), n, MPI_INT, peer, lane->tag, WORLD, &requests[2 * i]);
      MPI_Irecv(lane->in + i * SLOT, n, MPI_INT, peer, lane->tag, WORLD, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < WINDOW; i++)
      REQUIRE(is_numbered(lane->in + i * SLOT, i % 2 ? SLOT : SMALL, 1000 * lane->tag + 10 * round + i));
  }
  return NULL;
}

/* Threads that share a communicator and a peer lose no message and keep their own order. */
static void threads_exchange(void) {
  pthread_t workers[THREADS];
  struct Lane lanes[THREADS];
  for (int i = 0; i < THREADS; i++) lanes[i] = (struct Lane){i, blank(WINDOW * SLOT), blank(WINDOW * SLOT)};
  for (int i = 0; i < THREADS; i++) REQUIRE(pthread_create(&workers[i], NULL, exchange_lane, &lanes[i]) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(workers[i], NULL);
}

static const struct Case CASES[] = {
    CASE(threads_exchange, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
