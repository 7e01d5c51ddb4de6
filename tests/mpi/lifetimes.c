/* Objects and messages that outlive their handles, or come before them. */
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

/* Pending operations complete normally after their communicator and datatype are freed and others are made. */
static void freed_while_pending(void) {
  FOR_EACH_SIZE(n) for (int self = 0; self < 2; self++) {
    const int other = self ? rank : peer;
    int* in = blank(2 * n);
    MPI_Datatype type = strided(n, 2);
    MPI_Request requests[2];
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Isend(numbered(2 * n, rank), 1, type, other, 0, comm, &requests[0]);
    MPI_Irecv(in, 1, type, other, 0, comm, &requests[1]);
    MPI_Type_free(&type);
    type = strided(n, 1);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2 * n; i++) REQUIRE(in[i] == (i % 2 ? BLANK : other + i));
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
  }
}

/* Running out of communicators is an error, never a hang, and freed ones can be had again without end. */
static void context_exhaustion(void) {
  static MPI_Comm comms[5000];
  int made = 0, sum = 0;
  return_errors();
  while (made < LENGTH(comms) && MPI_Comm_dup(WORLD, &comms[made]) == MPI_SUCCESS) made++;
  while (made > 0) REQUIRE(MPI_Comm_free(&comms[--made]) == MPI_SUCCESS);
  for (int i = 0; i < 70000; i++) {
    REQUIRE(MPI_Comm_dup(i % 32 ? MPI_COMM_SELF : WORLD, comms) == MPI_SUCCESS);
    REQUIRE(MPI_Comm_free(comms) == MPI_SUCCESS);
  }
  REQUIRE(MPI_Comm_dup(WORLD, comms) == MPI_SUCCESS);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comms[0]);
  REQUIRE(sum == 1);
  MPI_Comm_free(comms);
}

/* A message sent on a new communicator is kept for a receiver that has not yet finished making it. */
static void early_message(void) {
  MPI_Comm half, inter, copy;
  MPI_Request making, sending;
  MPI_Comm_split(WORLD, rank % 2, rank, &half);
  FOR_EACH_SIZE(n) for (int round = 0; round < 5; round++) {
    int *data = rank % 2 ? blank(n) : numbered(n, round), value = rank;
    MPI_Intercomm_create(half, 0, WORLD, peer % 2, 9, &inter);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank / 2, 0, rank / 2, 0, inter, MPI_STATUS_IGNORE);
    REQUIRE(value == peer);
    MPI_Comm_idup(WORLD, &copy, &making);
    if (rank % 2 == 0) {
      MPI_Wait(&making, MPI_STATUS_IGNORE);
      MPI_Isend(data, n, MPI_INT, peer, 0, copy, &sending);
      MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD);
      MPI_Wait(&sending, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
      MPI_Wait(&making, MPI_STATUS_IGNORE);
      MPI_Recv(data, n, MPI_INT, peer, 0, copy, MPI_STATUS_IGNORE);
      REQUIRE(is_numbered(data, n, round));
    }
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
  }
  MPI_Comm_free(&half);
}

/* A rank may call fork() and system() with messages in flight; the child gets its own copy of memory. */
static void fork_in_rank(void) {
  FOR_EACH_SIZE(n) {
    int *out = numbered(n, rank), *in = blank(n), status;
    MPI_Request requests[2];
    MPI_Irecv(in, n, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Isend(out, n, MPI_INT, peer, 0, WORLD, &requests[1]);
    const pid_t child = fork();
    if (child == 0) {
      const int intact = is_numbered(out, n, rank);
      erase(out, n), erase(in, n);
      _exit(!intact);
    }
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    status = system("exit 3");
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    REQUIRE(is_numbered(in, n, peer) && is_numbered(out, n, rank));
  }
}

static int delete_in_turn(MPI_Comm comm, int key, void* value, void* remaining) {
  int sum;
  (void)comm, (void)key;
  REQUIRE(!finalized() && *(int*)value == --*(int*)remaining);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  REQUIRE(sum == 1);
  return MPI_SUCCESS;
}

/* Finalize first deletes the attributes of MPI_COMM_SELF, last set first, while all of MPI still works. */
static void finalize_callbacks(void) {
  int keys[3], *turns = numbered(3, 0), remaining = 3;
  for (int i = 0; i < 3; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_in_turn, &keys[i], &remaining);
  for (int i = 0; i < 3; i++) MPI_Comm_set_attr(MPI_COMM_SELF, keys[(i + 1) % 3], &turns[i]);
  for (int i = 0; i < 3; i++) MPI_Comm_free_keyval(&keys[i]);
  MPI_Finalize();
  REQUIRE(remaining == 0 && finalized());
}

static const struct Case CASES[] = {
    CASE(freed_while_pending, 2), CASE(context_exhaustion, 2), CASE(early_message, 4),
    CASE(fork_in_rank, 2),        CASE(finalize_callbacks, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
