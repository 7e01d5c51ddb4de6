/* Collectives with uneven layouts, counts, operations and timing. */
#include "harness.h"

/* The ranks of a broadcast need agree only on the type signature, not on count or layout. */
static void mixed_layouts(void) {
  FOR_EACH_SIZE(n) for (int root = 0; root < ranks; root++) {
    const int stride = rank % 2 ? 1 : 2;
    int* data = blank(2 * n);
    MPI_Datatype type = strided(n, stride);
    for (int i = 0; rank == root && i < n; i++) data[i * stride] = root + i;
    if (rank == 1)
      MPI_Bcast(data, n, MPI_INT, root, WORLD);
    else
      MPI_Bcast(data, 1, type, root, WORLD);
    for (int i = 0; i < n * stride; i++) REQUIRE(data[i] == (i % stride ? BLANK : root + i / stride));
    MPI_Type_free(&type);
  }
}

/* Alltoallv in place ignores the send arguments and works when a rank's own count, or all its counts, are zero. */
static void alltoallv_in_place(void) {
  FOR_EACH_SIZE(n) {
    int counts[4], offsets[4], *data = blank(4 * n);
    for (int r = 0; r < 4; r++) {
      counts[r] = r == rank || r == 2 || rank == 2 ? 0 : n - r - rank;
      offsets[r] = (3 - r) * n;
      number(data + offsets[r], counts[r], 10 * rank + r);
    }
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, data, counts, offsets, MPI_INT, WORLD);
    for (int r = 0; r < 4; r++) {
      REQUIRE(is_numbered(data + offsets[r], counts[r], 10 * r + rank));
      REQUIRE(is_blank(data + offsets[r] + counts[r], n - counts[r]));
    }
  }
}

/* Joins decimal numerals, 12 and 34 into 1234, in every second int. */
static void join(void* left, void* right, int* count, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < 2 * *count; i += 2) {
    int shifted = ((int*)left)[i];
    for (int rest = ((int*)right)[i]; rest > 0; rest /= 10) shifted *= 10;
    ((int*)right)[i] += shifted;
  }
}

static int* digits(int* data, int n) {
  for (int i = 0; i < n; i++) data[2 * i] = (rank + i) % 9 + 1;
  return data;
}

static int is_joined(const int* data, int n, int first, int members) {
  for (int i = 0; i < n; i++) {
    int numeral = 0;
    for (int r = 0; r < members; r++) numeral = 10 * numeral + (r + first + i) % 9 + 1;
    if (data[2 * i] != numeral || data[2 * i + 1] != BLANK) return 0;
  }
  return 1;
}

/* Reductions apply an operation that does not commute in rank order, in place too, and leave gaps alone. */
static void noncommutative(void) {
  MPI_Datatype spaced;
  MPI_Op op;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Op_create(join, 0, &op);
  FOR_EACH_SIZE(n) {
    const int share = n / ranks, counts[] = {share, 0, share, share};
    int *out = digits(blank(2 * n), n), *in = blank(2 * n);
    MPI_Reduce_scatter_block(out, in, share, spaced, op, WORLD);
    REQUIRE(is_joined(in, share, rank * share, ranks));
    MPI_Reduce_scatter(MPI_IN_PLACE, digits(in, n), counts, spaced, op, WORLD);
    REQUIRE(is_joined(in, counts[rank], rank ? (rank - 1) * share : 0, ranks));
    MPI_Allreduce(MPI_IN_PLACE, digits(in, n), n, spaced, op, WORLD);
    REQUIRE(is_joined(in, n, 0, ranks));
    MPI_Reduce(rank == 2 ? MPI_IN_PLACE : out, digits(in, n), n, spaced, op, 2, WORLD);
    REQUIRE(rank != 2 || is_joined(in, n, 0, ranks));
    MPI_Scan(out, in, n, spaced, op, WORLD);
    REQUIRE(is_joined(in, n, 0, rank + 1));
  }
  MPI_Op_free(&op);
  MPI_Type_free(&spaced);
}

/* By messages, long blocks of a reduce-scatter take several rounds, and each block ends in a round of its own. */
static void lopsided_blocks(void) {
  const int lengths[] = {LARGE, 0, LARGE / 3, SMALL}, total = LARGE + LARGE / 3 + SMALL;
  for (int turn = 0; turn < 2 * ranks; turn++) {
    int counts[4], first = 0, *out = numbered(total, rank), *in = turn < ranks ? out : blank(total);
    MPI_Request request;
    for (int r = 0; r < ranks; r++) counts[r] = lengths[(r + turn) % ranks];
    for (int r = 0; r < rank; r++) first += counts[r];
    MPI_Ireduce_scatter(in == out ? MPI_IN_PLACE : out, in, counts, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < counts[rank]; i++) REQUIRE(in[i] == 4 * (first + i) + 0 + 1 + 2 + 3);
  }
}

/* Nonblocking collectives may overlap each other and blocking ones, outlive their datatype, and end in any order. */
static void overlapping_collectives(void) {
  enum { ROUNDS = 6 };
  FOR_EACH_SIZE(n) {
    int *copies[ROUNDS], *maxima[ROUNDS];
    MPI_Request requests[2 * ROUNDS];
    for (int k = 0; k < ROUNDS; k++) {
      MPI_Datatype type = strided(n, 2);
      copies[k] = rank == k % ranks ? numbered(2 * n, k) : blank(2 * n);
      maxima[k] = numbered(n, 10 * k + rank);
      MPI_Ibcast(copies[k], 1, type, k % ranks, WORLD, &requests[2 * k]);
      MPI_Type_free(&type);
      MPI_Iallreduce(MPI_IN_PLACE, maxima[k], n, MPI_INT, MPI_MAX, WORLD, &requests[2 * k + 1]);
      if (k == ROUNDS / 2) MPI_Barrier(WORLD);
    }
    for (int i = 0; i < 2 * ROUNDS; i++) MPI_Wait(&requests[rank % 2 ? i : 2 * ROUNDS - 1 - i], MPI_STATUS_IGNORE);
    for (int k = 0; k < ROUNDS; k++) {
      REQUIRE(is_numbered(maxima[k], n, 10 * k + ranks - 1));
      for (int i = 0; rank != k % ranks && i < 2 * n; i++) REQUIRE(copies[k][i] == (i % 2 ? BLANK : k + i));
    }
  }
}

/* A collective between two groups may carry data one way only; the side that receives nothing still sends. */
static void intercomm_one_way(void) {
  const int sender = rank > 0;
  MPI_Comm side, inter;
  MPI_Comm_split(WORLD, sender, rank, &side);
  MPI_Intercomm_create(side, 0, WORLD, !sender, 0, &inter);
  FOR_EACH_SIZE(n) for (int gather = 0; gather < 2; gather++) {
    int *out = numbered(n, rank), *in = blank(2 * n);
    (gather ? MPI_Allgather : MPI_Alltoall)(out, sender ? n : 0, MPI_INT, in, sender ? 0 : n, MPI_INT, inter);
    REQUIRE(sender ? is_blank(in, 2 * n) : is_numbered(in, n, 1) && is_numbered(in + n, n, 2));
  }
  MPI_Comm_free(&inter);
  MPI_Comm_free(&side);
}

static const struct Case CASES[] = {
    CASE(mixed_layouts, 4),           CASE(alltoallv_in_place, 4), CASE(noncommutative, 4),
    CASE(overlapping_collectives, 3), CASE(intercomm_one_way, 3),  CASE(lopsided_blocks, 4),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
