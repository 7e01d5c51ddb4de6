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

static void in_threads(void* (*work)(void*), int* results) {
  pthread_t workers[THREADS];
  for (int i = 0; i < THREADS; i++) REQUIRE(pthread_create(&workers[i], NULL, work, &results[i]) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(workers[i], NULL);
}

enum { SHARE = 200 };

static void* claim_and_add(void* sum) {
  for (int i = 0, value; i < SHARE; i++) {
    MPI_Message message;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    *(int*)sum += value;
  }
  return NULL;
}

/* Threads that compete with matched probes get each message once. */
static void threads_claim(void) {
  int sums[THREADS] = {0}, total = 0;
  for (int i = 1; i <= THREADS * SHARE && rank == 1; i++) MPI_Ssend(&i, 1, MPI_INT, 0, i, WORLD);
  if (rank == 1) return;
  in_threads(claim_and_add, sums);
  for (int i = 0; i < THREADS; i++) total += sums[i];
  REQUIRE(total == THREADS * SHARE * (THREADS * SHARE + 1) / 2);
}

/* Plays ping-pong with the peer's thread of the same number, over a long array of receives. */
static void* wait_for_each(void* number) {
  const int first_tag = *(int*)number * SHARE;
  MPI_Request requests[SHARE];
  for (int i = 0; i < SHARE; i++) MPI_Irecv(NULL, 0, MPI_INT, peer, first_tag + i, WORLD, &requests[i]);
  for (int i = 0, index; i < SHARE; i++) {
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, peer, first_tag + i * 37 % SHARE, WORLD);
    MPI_Waitany(SHARE, requests, &index, MPI_STATUS_IGNORE);
    REQUIRE(index == i * 37 % SHARE);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, peer, first_tag + index, WORLD);
  }
  return NULL;
}

/* Threads in MPI_Waitany each see their own completions. */
static void threads_wait_for_any(void) { in_threads(wait_for_each, numbered(THREADS, 0)); }

static void* cancel_later(void* request) {
  int is_main;
  MPI_Is_thread_main(&is_main);
  REQUIRE(!is_main);
  linger();
  MPI_Cancel(request);
  return NULL;
}

/* A sleeping waiter wakes when another thread ends its request. */
static void woken_by_a_thread(void) {
  pthread_t worker;
  MPI_Request request, copy;
  MPI_Status status;
  MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_SELF, &request);
  copy = request;
  REQUIRE(pthread_create(&worker, NULL, cancel_later, &copy) == 0);
  MPI_Wait(&request, &status);
  pthread_join(worker, NULL);
  REQUIRE(cancelled(&status));
}

static void* take_the_lock(void* found) {
  void* value;
  MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, found);
  return NULL;
}

static int callbacks_run;

/* As a callback does that needs an interpreter's lock, which a thread in MPI holds. */
static int wait_for_threads(void) {
  int results[THREADS];
  in_threads(take_the_lock, results);
  callbacks_run++;
  return MPI_SUCCESS;
}

static int copy_attribute(MPI_Comm comm, int keyval, void* state, void* value, void* copy, int* copied) {
  (void)comm, (void)keyval, (void)state, (void)value, (void)copy;
  *copied = 0;
  return wait_for_threads();
}

static int delete_attribute(MPI_Comm comm, int keyval, void* value, void* state) {
  (void)comm, (void)keyval, (void)value, (void)state;
  return wait_for_threads();
}

static int query_request(void* state, MPI_Status* status) { return (void)state, (void)status, wait_for_threads(); }
static int free_request(void* state) { return (void)state, wait_for_threads(); }
static int cancel_request(void* state, int complete) { return (void)state, (void)complete, wait_for_threads(); }

/* Other threads can call MPI while one is in a callback. */
static void callbacks_hold_up_nobody(void) {
  int keyval;
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_create_keyval(copy_attribute, delete_attribute, &keyval, NULL);
  MPI_Comm_set_attr(WORLD, keyval, NULL);
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_free(&copy);
  MPI_Comm_delete_attr(WORLD, keyval);
  MPI_Comm_free_keyval(&keyval);

  MPI_Grequest_start(query_request, free_request, cancel_request, NULL, &request);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(callbacks_run == 5);
}

static int has_signalled;

static void* signal_peer(void* unused) {
  if (!has_signalled) MPI_Ssend(NULL, 0, MPI_INT, peer, 0, WORLD);
  has_signalled = 1;
  return unused;
}

static void add_after_signal(void* in, void* inout, int* count, MPI_Datatype* type) {
  pthread_t worker;
  REQUIRE(pthread_create(&worker, NULL, signal_peer, NULL) == 0);
  pthread_join(worker, NULL);
  MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

/* A nonblocking reduction calls its function from within a poll, and other threads' messages move meanwhile. */
static void operations_hold_up_nobody(void) {
  int sum = rank + 1;
  MPI_Op op;
  MPI_Request reducing, signal;
  MPI_Op_create(add_after_signal, 1, &op);
  MPI_Irecv(NULL, 0, MPI_INT, peer, 0, WORLD, &signal);
  if (rank == 1) linger();
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &reducing);
  MPI_Wait(&reducing, MPI_STATUS_IGNORE);
  signal_peer(NULL);
  MPI_Wait(&signal, MPI_STATUS_IGNORE);
  MPI_Op_free(&op);
  REQUIRE(sum == 3);
}

/* Holds more types than the table of handles has slots, so both ways of finding one are taken. */
static void* churn_and_ask(void* first) {
  enum { TYPES = 700 };
  MPI_Datatype types[TYPES];
  for (int round = 0; round < 10; round++) {
    const int start = 1000 * *(int*)first + round;
    for (int i = 0; i < TYPES; i++) MPI_Type_contiguous(start + i, MPI_BYTE, &types[i]);
    for (int i = 0, size, own_rank; i < TYPES; i++) {
      MPI_Group group;
      MPI_Comm_group(WORLD, &group);
      MPI_Group_rank(group, &own_rank);
      MPI_Type_size(types[i], &size);
      REQUIRE(size == start + i && own_rank == rank);
      MPI_Group_free(&group);
      MPI_Type_free(&types[i]);
    }
  }
  return NULL;
}

/* Questions take no lock, and get the right answers while other threads make and free objects. */
static void questions_beside_changes(void) {
  MPI_Datatype crowd[600];
  for (int i = 0; i < LENGTH(crowd); i++) MPI_Type_dup(MPI_INT, &crowd[i]);
  in_threads(churn_and_ask, numbered(THREADS, 0));
  for (int i = 0; i < LENGTH(crowd); i++) MPI_Type_free(&crowd[i]);
}

static const struct Case CASES[] = {
    CASE(questions_beside_changes, 2), CASE(operations_hold_up_nobody, 2),
    CASE(callbacks_hold_up_nobody, 2), CASE(threads_claim, 2),
    CASE(threads_wait_for_any, 2),     CASE(woken_by_a_thread, 2),
    CASE(threads_exchange, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
