/* Long messages both ways between two ranks, for long enough that a transport adapts to the traffic. */
#include "harness.h"

enum { ROUNDS = 150, WINDOW = 6, MOST_INTS = 200003 };

/* How a round's messages are ordered. */
enum Pattern { TAKING_TURNS, ONE_BY_ONE, RECEIVES_FIRST, SENDS_FIRST, PATTERNS };

/* Both ranks draw the same round, with a row of lengths for each sender. */
struct Round {
  enum Pattern pattern;
  int lengths[2][WINDOW];
};

struct Buffers {
  int *out[WINDOW], *in[WINDOW];
};

static struct Round draw_round(unsigned long long* random) {
  struct Round round = {.pattern = draw(random, PATTERNS)};
  for (int from = 0; from < 2; from++) {
    for (int i = 0; i < WINDOW; i++) round.lengths[from][i] = draw(random, MOST_INTS >> draw(random, 9));
  }
  return round;
}

static void exchange(const struct Round* round, const struct Buffers* buffers) {
  const int* lengths = round->lengths[rank];
  MPI_Request requests[2 * WINDOW];
  for (int i = 0; i < 2 * WINDOW; i++) requests[i] = MPI_REQUEST_NULL;
  for (int i = 0; i < WINDOW; i++) {
    if (round->pattern == RECEIVES_FIRST) MPI_Irecv(buffers->in[i], MOST_INTS, MPI_INT, peer, 0, WORLD, &requests[i]);
    if (round->pattern == SENDS_FIRST) MPI_Isend(buffers->out[i], lengths[i], MPI_INT, peer, 0, WORLD, &requests[i]);
  }
  for (int i = 0; i < WINDOW; i++) {
    int *out = buffers->out[i], *in = buffers->in[i];
    switch (round->pattern) {
      case TAKING_TURNS:
        if (rank == 0) MPI_Send(out, lengths[i], MPI_INT, peer, 0, WORLD);
        MPI_Recv(in, MOST_INTS, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, lengths[i], MPI_INT, peer, 0, WORLD);
        break;
      case ONE_BY_ONE:
        MPI_Sendrecv(out, lengths[i], MPI_INT, peer, 0, in, MOST_INTS, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        break;
      case RECEIVES_FIRST:
        MPI_Isend(out, lengths[i], MPI_INT, peer, 0, WORLD, &requests[WINDOW + i]);
        break;
      default:
        MPI_Recv(in, MOST_INTS, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    }
  }
  MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
}

/* No two messages have the same int in the same place. */
static int first_of(int round, int from, int i) { return (2 * round + from) * WINDOW + i; }

/* Every buffer is written afresh for every round. */
static void run_rounds(const struct Buffers* buffers, unsigned long long random) {
  for (int r = 0; r < ROUNDS; r++) {
    const struct Round round = draw_round(&random);
    const int* coming = round.lengths[peer];
    for (int i = 0; i < WINDOW; i++) {
      number(buffers->out[i], round.lengths[rank][i], first_of(r, rank, i));
      erase(buffers->in[i], coming[i] + 1);
    }
    exchange(&round, buffers);
    for (int i = 0; i < WINDOW; i++) {
      REQUIRE(is_numbered(buffers->in[i], coming[i], first_of(r, peer, i)) && buffers->in[i][coming[i]] == BLANK);
    }
  }
}

static void from_ordinary_memory(void) {
  struct Buffers buffers;
  for (int i = 0; i < WINDOW; i++) buffers.out[i] = blank(MOST_INTS), buffers.in[i] = blank(MOST_INTS);
  run_rounds(&buffers, 1);
}

/* Half of the receives are into such memory too. */
static void from_mpi_alloc_mem(void) {
  int* block;
  struct Buffers buffers;
  MPI_Alloc_mem((MPI_Aint)sizeof(int) * MOST_INTS * 2 * WINDOW, MPI_INFO_NULL, &block);
  for (long i = 0; i < WINDOW; i++) {
    buffers.out[i] = block + i * MOST_INTS;
    buffers.in[i] = i % 2 == 0 ? block + (WINDOW + i) * MOST_INTS : blank(MOST_INTS);
  }
  run_rounds(&buffers, 2);
  MPI_Free_mem(block);
}

static const struct Case CASES[] = {CASE(from_ordinary_memory, 2), CASE(from_mpi_alloc_mem, 2)};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
