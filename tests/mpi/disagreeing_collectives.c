/* Collectives whose ranks disagree on a count or on the root end, say so, and leave the communicator usable.
 * Those that have nothing to move wait for no rank. */
#include "harness.h"

enum Call { BCAST, SCATTER, GATHER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, REDUCE_SCATTER, CALLS };
enum Form { BLOCKING, WAITED, TESTED };

/* Pairs of counts: across each threshold, and one that is half the other. */
enum { MOST = 70000 };
static const int COUNTS[][2] = {{1, 3}, {8, 100}, {600, 1200}, {4096, 8192}, {8192, MOST}, {3, MOST}};

static int *out, *in;
static enum Form form;
static MPI_Request request;

static int finish(void) {
  int code = MPI_SUCCESS;
  if (form == WAITED) return MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int done = 0; !done && code == MPI_SUCCESS;) code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return code;
}

#define IN_FORM(Name, name, ...) \
  (form == BLOCKING ? MPI_##Name(__VA_ARGS__) : (MPI_I##name(__VA_ARGS__, &request), finish()))

static int make(enum Call call, int n, MPI_Comm comm) {
  switch (call) {
    case BCAST:
      return IN_FORM(Bcast, bcast, in, n, MPI_INT, 0, comm);
    case SCATTER:
      return IN_FORM(Scatter, scatter, out, n, MPI_INT, in, n, MPI_INT, 0, comm);
    case GATHER:
      return IN_FORM(Gather, gather, out, n, MPI_INT, in, n, MPI_INT, 0, comm);
    case ALLGATHER:
      return IN_FORM(Allgather, allgather, out, n, MPI_INT, in, n, MPI_INT, comm);
    case ALLTOALL:
      return IN_FORM(Alltoall, alltoall, out, n, MPI_INT, in, n, MPI_INT, comm);
    case REDUCE:
      return IN_FORM(Reduce, reduce, out, in, n, MPI_INT, MPI_BOR, 0, comm);
    case ALLREDUCE:
      return IN_FORM(Allreduce, allreduce, out, in, n, MPI_INT, MPI_BOR, comm);
    default:
      return IN_FORM(Reduce_scatter_block, reduce_scatter_block, out, in, n, MPI_INT, MPI_BOR, comm);
  }
}

/* Enough blocking calls for it to take to shared memory, if it may. */
static MPI_Comm warm_communicator(void) {
  MPI_Comm comm;
  int one = 1;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int i = 0; i < 20; i++) MPI_Barrier(comm), MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_MAX, comm);
  return comm;
}

static int ranks_where(int holds, MPI_Comm comm) {
  REQUIRE(MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
  return holds;
}

/* A rooted call that only moves data may take too little in silence. */
static void disagree(enum Call call, int odd_rank, int odd_count, int count, MPI_Comm comm) {
  const int root_has_more = (odd_rank == 0) == (odd_count > count);
  const int error = class_of(make(call, rank == odd_rank ? odd_count : count, comm));
  REQUIRE(error == MPI_SUCCESS || error == MPI_ERR_TRUNCATE || error == MPI_ERR_COUNT);
  REQUIRE(ranks_where(error != MPI_SUCCESS, comm) > 0 || (call <= GATHER && root_has_more == (call == GATHER)));
}

static void disagree_in_every_way(enum Form chosen) {
  static char label[96];
  MPI_Comm comm = warm_communicator();
  form = chosen, current_case = label;
  MPI_Alloc_mem((MPI_Aint)sizeof(int) * MOST * ranks, MPI_INFO_NULL, &out);
  erase(out, MOST * ranks), in = blank(MOST * ranks);
  for (int call = 0; call < CALLS; call++) {
    for (int pair = 0; pair < LENGTH(COUNTS); pair++) {
      for (int turn = 0; turn < 4; turn++) {
        const int odd_rank = turn < 2 ? 0 : 1 + (pair + (int)form) % (ranks - 1);
        const int odd_count = COUNTS[pair][turn % 2], count = COUNTS[pair][1 - turn % 2];
        snprintf(label, sizeof label, "call %d in form %d, where rank %d has %d ints and the others %d", call, form,
                 odd_rank, odd_count, count);
        disagree((enum Call)call, odd_rank, odd_count, count, comm);
      }
    }
  }
  MPI_Free_mem(out);
  MPI_Comm_free(&comm);
}

static void counts_of_blocking_calls(void) { disagree_in_every_way(BLOCKING); }
static void counts_of_calls_that_are_waited_for(void) { disagree_in_every_way(WAITED); }
static void counts_of_calls_that_are_tested(void) { disagree_in_every_way(TESTED); }

/* Long blocks are reduced in pieces, and here the ranks count different numbers of them. */
static void counts_of_long_blocks(void) {
  MPI_Comm comm = warm_communicator();
  out = blank(6 * MOST * ranks), in = blank(6 * MOST), form = WAITED;
  for (int odd_rank = 0; odd_rank < ranks; odd_rank++) {
    disagree(REDUCE_SCATTER, odd_rank, 2 * MOST, 6 * MOST, comm);
    disagree(REDUCE_SCATTER, odd_rank, 6 * MOST, 2 * MOST, comm);
  }
  MPI_Comm_free(&comm);
}

static void counts_within_one_of_two_groups(void) {
  MPI_Comm group, inter;
  MPI_Comm_split(WORLD, rank == 0, rank, &group);
  MPI_Intercomm_create(group, 0, WORLD, rank == 0, 0, &inter);
  MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
  const int code = MPI_Allreduce(blank(MOST), blank(MOST), rank == 2 ? 3 : MOST, MPI_INT, MPI_BOR, inter);
  REQUIRE(ranks_where(code != MPI_SUCCESS, WORLD) > 0 && MPI_Barrier(inter) == MPI_SUCCESS);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&group);
}

static int uses_messages(void) { return getenv("WEFT_MCA_coll") != NULL; }

/* Each rank waits for the one below to have left its calls. */
static void await_lower_rank(void) {
  if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
}
static void release_higher_rank(void) {
  if (rank + 1 < ranks) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
}

static void empty_calls_wait_for_no_rank(void) {
  MPI_Comm comm = warm_communicator();
  int* zeros = memset(blank(ranks), 0, sizeof(int) * (size_t)ranks);
  const int last = ranks - 1;
  out = blank(1), in = blank(1);
  await_lower_rank();
  for (int turn = 0; turn < 100; turn++) {
    form = turn % 2 ? WAITED : BLOCKING;
    int code = IN_FORM(Scan, scan, out, in, 0, MPI_INT, MPI_SUM, comm);
    for (int call = 0; call < CALLS; call++) code |= make((enum Call)call, 0, comm);
    code |= IN_FORM(Gatherv, gatherv, out, 0, MPI_INT, in, zeros, zeros, MPI_INT, 0, comm);
    code |= IN_FORM(Scatterv, scatterv, out, zeros, zeros, MPI_INT, in, 0, MPI_INT, last, comm);
    code |= IN_FORM(Allgatherv, allgatherv, out, 0, MPI_INT, in, zeros, zeros, MPI_INT, comm);
    code |= IN_FORM(Alltoallv, alltoallv, out, zeros, zeros, MPI_INT, in, zeros, zeros, MPI_INT, comm);
    code |= IN_FORM(Reduce_scatter, reduce_scatter, out, in, zeros, MPI_INT, MPI_SUM, comm);
    REQUIRE(code == MPI_SUCCESS);
  }
  release_higher_rank();
  form = BLOCKING;
  for (int turn = 0; turn < 200000; turn++) make(ALLREDUCE, 0, comm);
  REQUIRE(ranks_where(1, comm) == ranks);
  MPI_Comm_free(&comm);
}

/* Only shared memory shows that a rank has left. It may be many calls ahead by then. */
static void a_count_of_zero_on_one_rank(void) {
  if (uses_messages()) return;
  MPI_Comm comm = warm_communicator();
  out = blank(MOST * ranks), in = blank(MOST * ranks), form = BLOCKING;
  for (int call = 0; call < CALLS; call++) {
    for (int turn = 0; turn < 8; turn++) {
      const int empty_rank = turn % 2, count = turn & 2 ? MOST : 1;
      const int is_awaited = call <= SCATTER ? empty_rank == 0 : (call != GATHER && call != REDUCE) || empty_rank != 0;
      const int error = class_of(make((enum Call)call, rank == empty_rank ? 0 : count, comm));
      for (int later = 0; turn & 4 && later < 63; later++) make(BCAST, 0, comm);
      REQUIRE(error == MPI_SUCCESS || error == MPI_ERR_COUNT);
      const int has_share = call == REDUCE && count == MOST; /* on enough ranks, the others wait for the root too */
      REQUIRE((ranks_where(error != MPI_SUCCESS, comm) > 0) == is_awaited || (has_share && !is_awaited));
    }
  }
  MPI_Comm_free(&comm);
}

/* Only shared memory shows a root what the others think. */
static void two_roots(void) {
  if (uses_messages()) return;
  MPI_Comm comm = warm_communicator();
  int* data = blank(1);
  await_lower_rank();
  const int code = MPI_Bcast(data, 1, MPI_INT, rank == ranks - 1 ? rank : 0, comm);
  release_higher_rank();
  REQUIRE(ranks_where(class_of(code) == MPI_ERR_ROOT, comm) == 1);
  /* On a crowded host, each of the two would now like to leave a barrier first. */
  REQUIRE(MPI_Barrier(comm) == MPI_SUCCESS);
  MPI_Bcast(data, 1, MPI_INT, rank == ranks - 1 ? rank : 0, comm);
  REQUIRE(MPI_Barrier(comm) == MPI_SUCCESS && ranks_where(1, comm) == ranks);
  REQUIRE_ERROR(MPI_ERR_ROOT,
                rank == 0 ? MPI_Barrier(comm) : MPI_Allreduce(MPI_IN_PLACE, blank(1), 1, MPI_INT, MPI_BOR, comm));
  REQUIRE(ranks_where(1, comm) == ranks);
  MPI_Comm_free(&comm);
}

static const struct Case CASES[] = {
    CASE(counts_of_blocking_calls, ANY_RANKS),        CASE(counts_of_calls_that_are_waited_for, ANY_RANKS),
    CASE(counts_of_calls_that_are_tested, ANY_RANKS), CASE(counts_of_long_blocks, ANY_RANKS),
    CASE(counts_within_one_of_two_groups, 5),         CASE(empty_calls_wait_for_no_rank, ANY_RANKS),
    CASE(a_count_of_zero_on_one_rank, ANY_RANKS),     CASE(two_roots, ANY_RANKS),
};

/* Half of the long operand is as long as the short one, so no message has the wrong size. */
static int die_of_half_a_count(int argc, char** argv) {
  start_mpi(&argc, &argv);
  MPI_Allreduce(blank(8192), blank(8192), rank == 0 ? 4096 : 8192, MPI_INT, MPI_BOR, WORLD);
  free_allocations();
  return MPI_Finalize();
}

int main(int argc, char** argv) {
  return argc > 1 && strcmp(argv[1], "fatally") == 0 ? die_of_half_a_count(argc, argv) : RUN_CASES(CASES);
}
