/* What collectives promise beyond the right answer: equal bits, progress, sleep, and errors without a hang. */
#include <pthread.h>

#include "harness.h"

/* Enough blocking calls for a communicator to take to shared memory, if it may. */
static MPI_Comm warmed(MPI_Comm comm) {
  for (int i = 0; i < 20; i++) MPI_Barrier(comm);
  return comm;
}

static MPI_Comm fresh(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  return comm;
}

/* Terms whose sum depends on the bracketing. */
static double term(int from, int i) {
  unsigned long long state = 977ULL * (unsigned)from + (unsigned)(i % 61);
  draw(&state, 2);
  return (draw(&state, 2001) - 1000) / 7.0 * (double)(1LL << draw(&state, 40));
}

/* The lowest ranks pair up until a power of two is left, and then neighbours do. */
static double sum_by_tree(int i) {
  double sums[16] = {0};
  int leaves = 1;
  while (2 * leaves <= ranks) leaves *= 2;
  const int pairs = ranks - leaves;
  for (int k = 0; k < leaves; k++) sums[k] = k < pairs ? term(2 * k, i) + term(2 * k + 1, i) : term(k + pairs, i);
  for (; leaves > 1; leaves /= 2)
    for (int k = 0; k < leaves / 2; k++) sums[k] = sums[2 * k] + sums[2 * k + 1];
  return sums[0];
}

static int has_tree_sums(const double* sums, int n, int first) {
  double expected[61];
  for (int i = 0; i < 61; i++) expected[i] = sum_by_tree(i);
  for (int i = 0; i < n; i++)
    if (sums[i] != expected[(first + i) % 61]) return 0;
  return 1;
}

static void sums_have_the_same_bits_by_every_algorithm(void) {
  MPI_Comm comm = warmed(fresh());
  for (int share = 7; share < 10000; share *= 10) {
    const int n = share * ranks;
    double *terms = allocate((size_t)n * sizeof(double)), *sums = allocate((size_t)n * sizeof(double));
    MPI_Request request;
    for (int i = 0; i < n; i++) terms[i] = i < 61 ? term(rank, i) : terms[i - 61];
    MPI_Allreduce(terms, sums, n, MPI_DOUBLE, MPI_SUM, comm);
    REQUIRE(has_tree_sums(sums, n, 0));
    MPI_Ireduce_scatter_block(terms, sums, share, MPI_DOUBLE, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(has_tree_sums(sums, share, rank * share));
    MPI_Iallreduce(terms, memset(sums, 0, (size_t)n * sizeof(double)), n, MPI_DOUBLE, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(has_tree_sums(sums, n, 0));
    for (int root = 0; root < ranks; root++) {
      MPI_Ireduce(terms, memset(sums, 0, (size_t)n * sizeof(double)), n, MPI_DOUBLE, MPI_SUM, root, comm, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      REQUIRE(rank != root || has_tree_sums(sums, n, 0));
    }
  }
  MPI_Comm_free(&comm);
}

/* The same clock in all processes. */
static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The others wait for the last rank long enough to fall asleep, and it comes only once they have taken its message. */
static void a_barrier_holds_back_sleeps_and_serves_messages(void) {
  MPI_Comm comm = warmed(fresh());
  const int last = ranks - 1;
  int* data = rank == last ? numbered(LARGE, 3) : blank(LARGE);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == last) linger();
  for (int to = 0; rank == last && to < last; to++) MPI_Ssend(data, LARGE, MPI_INT, to, 0, comm);
  if (rank == last) linger();
  if (rank != last) MPI_Irecv(data, LARGE, MPI_INT, last, 0, comm, &request);
  long long last_entered = now();
  MPI_Barrier(comm);
  const long long left = now();
  MPI_Bcast(&last_entered, 1, MPI_LONG_LONG, last, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(last_entered <= left && is_numbered(data, LARGE, 3));
  MPI_Comm_free(&comm);
}

/* The root fills all that there is to fill, and sleeps until its readers make room. */
static void a_root_far_ahead_waits_for_its_readers(void) {
  MPI_Comm comm = warmed(fresh());
  FOR_EACH_SIZE(n) {
    int* data = blank(n);
    if (rank != 0) linger();
    for (int i = 0; i < (n == LARGE ? 3 : 300); i++) {
      MPI_Bcast(rank == 0 ? number(data, n, i) : data, n, MPI_INT, 0, comm);
      REQUIRE(is_numbered(data, n, i));
    }
  }
  MPI_Comm_free(&comm);
}

/* Readers that come late, to operands that are long enough for several rounds, still find what was there. */
static void allocated_memory_may_be_reused_on_return(void) {
  MPI_Comm comm = warmed(fresh());
  const int n = 2 * LARGE, share = n / ranks;
  int *data, *in = blank(n);
  MPI_Alloc_mem(n * (MPI_Aint)sizeof(int), MPI_INFO_NULL, &data);
  if (rank != 0) linger();
  MPI_Bcast(rank == 0 ? number(data, n, 5) : in, n, MPI_INT, 0, comm);
  REQUIRE(rank == 0 || is_numbered(in, n, 5));
  number(data, n, rank * share);
  if (rank == 0) linger();
  MPI_Gather(data, share, MPI_INT, in, share, MPI_INT, 0, comm);
  REQUIRE(rank != 0 || is_numbered(in, share * ranks, 0));
  MPI_Allreduce(MPI_IN_PLACE, number(data, n, rank), n, MPI_INT, MPI_SUM, comm);
  for (int i = 0; i < n; i++) REQUIRE(data[i] == ranks * i + ranks * (ranks - 1) / 2);
  MPI_Free_mem(data);
  MPI_Comm_free(&comm);
}

static void persistent_collectives_restart_in_any_order(void) {
  int mine = 0, sum = 0, shared = 0;
  MPI_Request requests[2];
  MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[rank % 2]);
  MPI_Bcast_init(&shared, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[1 - rank % 2]);
  for (int i = 0; i < 5; i++) {
    mine = i, shared = rank == 0 ? 10 * i : BLANK;
    MPI_Startall(2, requests);
    MPI_Barrier(WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    REQUIRE(sum == i * ranks && shared == 10 * i);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

/* With one or two ranks on a ring, both neighbours are the same rank. */
static void neighbours_keep_their_sides(void) {
  const int extents[] = {ranks, 1}, periodic[] = {1, 0};
  const int before = (rank + ranks - 1) % ranks, after = (rank + 1) % ranks;
  const MPI_Count counts[] = {1, 1, 1, 1};
  const MPI_Aint forwards[] = {0, 4, 8, 12}, backwards[] = {12, 8, 4, 0};
  const MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
  int *out = numbered(4, 10 * rank), *in = blank(4);
  MPI_Comm ring;
  MPI_Request request;
  MPI_Cart_create(WORLD, 2, extents, periodic, 0, &ring);
  MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);
  REQUIRE(in[0] == 10 * before + 1 && in[1] == 10 * after && is_blank(in + 2, 2));
  MPI_Neighbor_allgather(out, 1, MPI_INT, erase(in, 4), 1, MPI_INT, ring);
  REQUIRE(in[0] == 10 * before && in[1] == 10 * after && is_blank(in + 2, 2));
  MPI_Ineighbor_alltoallw_c(out, counts, forwards, ints, erase(in, 4), counts, backwards, ints, ring, &request);
  MPI_Comm_free(&ring);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(in[3] == 10 * before + 1 && in[2] == 10 * after && is_blank(in, 2));
}

static void truncation_is_reported_and_the_next_call_works(void) {
  MPI_Comm comm = warmed(fresh());
  const int last = ranks - 1;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  FOR_EACH_SIZE(n) {
    int *out = numbered(n, 0), *in = blank(n * ranks + 1), sum = 1;
    int code = MPI_Bcast(rank == 0 ? out : in, rank == last ? n - 1 : n, MPI_INT, 0, comm);
    REQUIRE(rank != last || ranks == 1 || (class_of(code) == MPI_ERR_TRUNCATE && in[n - 1] == BLANK));
    code = MPI_Gather(out, rank == last ? n : n - 1, MPI_INT, erase(in, n), n - 1, MPI_INT, 0, comm);
    REQUIRE(rank != 0 || ranks > 4 || class_of(code) == MPI_ERR_TRUNCATE);
    REQUIRE(in[(n - 1) * ranks] == BLANK);
    const int error = class_of(MPI_Allreduce(out, in, rank == last ? n : n - 1, MPI_INT, MPI_SUM, comm));
    REQUIRE(ranks == 1 ? error == MPI_SUCCESS : error == MPI_ERR_TRUNCATE || error == MPI_ERR_COUNT);
    REQUIRE(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && sum == ranks);
  }
  MPI_Comm_free(&comm);
}

/* Sizes on both sides of the shortest way through shared memory. */
static void short_reductions_that_disagree_are_reported(void) {
  MPI_Comm comm = warmed(fresh());
  int *out = numbered(8, 1), *in = blank(8);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int more = 2; more < 8; more++) {
    const int code = MPI_Allreduce(out, in, rank == more % 2 ? more : 1, MPI_INT, MPI_SUM, comm);
    REQUIRE(class_of(code) == (rank == more % 2 ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE));
    REQUIRE(MPI_Allreduce(&more, in, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && in[0] == 2 * more);
  }
  MPI_Comm_free(&comm);
}

static void bad_arguments_are_refused(void) {
  int *data = blank(2 * ranks), *zeros = memset(blank(ranks), 0, (size_t)ranks * sizeof(int)), flag;
  MPI_Datatype gaps = strided(2, 2);
  MPI_Op sum = MPI_SUM;
  return_errors();
  REQUIRE_ERROR(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, ranks, WORLD));
  REQUIRE_ERROR(MPI_ERR_COUNT, MPI_Bcast(data, -1, MPI_INT, 0, WORLD));
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, WORLD));
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Alltoall(data, 1, MPI_INT, data, 1, MPI_INT, WORLD));
  REQUIRE_ERROR(MPI_ERR_COUNT, MPI_Allgatherv(data, 0, MPI_INT, data, blank(ranks), zeros, MPI_INT, WORLD));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Allgatherv(data, 0, MPI_INT, data, NULL, zeros, MPI_INT, WORLD));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Allreduce(data, zeros, 1, MPI_INT, MPI_OP_NULL, WORLD));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Allreduce(data, zeros, 1, MPI_FLOAT, MPI_BXOR, WORLD));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Allreduce(data, zeros, 1, MPI_INT, MPI_REPLACE, WORLD));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Reduce_local(data, zeros, 0, gaps, MPI_SUM));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Op_free(&sum));
  REQUIRE_ERROR(MPI_ERR_OP, MPI_Op_commutative(MPI_OP_NULL, &flag));
  REQUIRE_ERROR(MPI_ERR_TOPOLOGY, MPI_Neighbor_allgather(data, 1, MPI_INT, zeros, 1, MPI_INT, WORLD));
  MPI_Type_free(&gaps);
}

static pthread_t main_thread;

static void add_and_call_mpi(void* in, void* inout, MPI_Count* count, MPI_Datatype* type) {
  REQUIRE(pthread_equal(pthread_self(), main_thread));
  MPI_Reduce_local_c(in, inout, *count, *type, MPI_SUM);
}

/* Large messages advance while the program is away, but its function waits for it. */
static void a_freed_operation_runs_on_the_programs_thread(void) {
  int *sums = numbered(LARGE, rank), commutative;
  MPI_Op op;
  MPI_Request request;
  main_thread = pthread_self();
  MPI_Op_create_c(add_and_call_mpi, 0, &op);
  MPI_Op_commutative(op, &commutative);
  MPI_Iallreduce(MPI_IN_PLACE, sums, LARGE, MPI_INT, op, WORLD, &request);
  MPI_Op_free(&op);
  linger();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(!commutative && op == MPI_OP_NULL);
  for (int i = 0; i < LARGE; i++) REQUIRE(sums[i] == ranks * i + ranks * (ranks - 1) / 2);
}

static void* reduce_repeatedly(void* comm) {
  for (int i = 0; i < 60; i++) {
    int sum = i;
    if (i == 30 && rank == 0) linger();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm*)comm);
    REQUIRE(sum == i * ranks);
  }
  return NULL;
}

static void threads_run_collectives_side_by_side(void) {
  MPI_Comm comms[3];
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) comms[i] = fresh();
  for (int i = 0; i < 3; i++) REQUIRE(pthread_create(&threads[i], NULL, reduce_repeatedly, &comms[i]) == 0);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 3; i++) MPI_Comm_free(&comms[i]);
}

static const struct Case CASES[] = {
    CASE(sums_have_the_same_bits_by_every_algorithm, ANY_RANKS),
    CASE(a_barrier_holds_back_sleeps_and_serves_messages, ANY_RANKS),
    CASE(a_root_far_ahead_waits_for_its_readers, ANY_RANKS),
    CASE(allocated_memory_may_be_reused_on_return, ANY_RANKS),
    CASE(persistent_collectives_restart_in_any_order, ANY_RANKS),
    CASE(neighbours_keep_their_sides, ANY_RANKS),
    CASE(truncation_is_reported_and_the_next_call_works, ANY_RANKS),
    CASE(short_reductions_that_disagree_are_reported, 2),
    CASE(bad_arguments_are_refused, ANY_RANKS),
    CASE(a_freed_operation_runs_on_the_programs_thread, ANY_RANKS),
    CASE(threads_run_collectives_side_by_side, ANY_RANKS),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
