/* What a program sees of tcp: messages that move while it makes no MPI call, and payloads that are read in place. */
#include <signal.h>
#include <unistd.h>

#include "harness.h"

enum { EAGER = 30000 }; /* ints: under the eager limit, yet more than one read brings */

/* Blocks the signal that ends a sleep, and returns it. */
static sigset_t wake_up_signal(void) {
  sigset_t wake_up;
  sigemptyset(&wake_up);
  sigaddset(&wake_up, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wake_up, NULL);
  return wake_up;
}

/* Rank 0 starts sends to rank 1 and then stays out of MPI until rank 1 signals that all have come. Its process id goes
 * round by rank 2, so that the first call finds the two not yet connected. */
static void send_and_sleep(int messages, int n) {
  const sigset_t wake_up = wake_up_signal();
  int sleeper = getpid(), signal_number;
  if (rank != 0) MPI_Recv(&sleeper, 1, MPI_INT, (rank + 1) % 3, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank != 1) MPI_Send(&sleeper, 1, MPI_INT, (rank + 2) % 3, 0, WORLD);

  if (rank == 0) {
    MPI_Request* requests = allocate(messages * sizeof *requests);
    for (int i = 0; i < messages; i++) MPI_Isend(numbered(n, i), n, MPI_INT, 1, 1, WORLD, &requests[i]);
    sigwait(&wake_up, &signal_number);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
  } else if (rank == 1) {
    int* data = blank(n);
    linger();
    for (int i = 0; i < messages; i++) {
      MPI_Recv(data, n, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
      REQUIRE(is_numbered(data, n, i));
    }
    kill(sleeper, SIGUSR1);
  }
}

static void first_sends_leave_unattended(void) { send_and_sleep(3, SMALL); }
static void a_burst_leaves_unattended(void) { send_and_sleep(3, SMALL); }
static void more_than_the_socket_takes_leaves_unattended(void) { send_and_sleep(12, LARGE); }

/* Rank 1 posts a receive, and then stays out of MPI until rank 0 signals that its late send is over. */
static void bulk_arrives_unattended(void) {
  const sigset_t wake_up = wake_up_signal();
  int sleeper = getpid(), signal_number;
  MPI_Bcast(&sleeper, 1, MPI_INT, 1, WORLD);
  if (rank == 0) {
    linger();
    MPI_Send(numbered(LARGE, 0), LARGE, MPI_INT, 1, 1, WORLD);
    kill(sleeper, SIGUSR1);
  } else if (rank == 1) {
    int* data = blank(LARGE);
    MPI_Request request;
    MPI_Irecv(data, LARGE, MPI_INT, 0, 1, WORLD, &request);
    sigwait(&wake_up, &signal_number);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(is_numbered(data, LARGE, 0));
  }
}

/* Rank 1 is stopped, helper thread and all, while rank 0 sends it more than the sockets take. */
static void eager_sends_end_without_their_receiver(void) {
  enum { MESSAGES = 90 };
  int receiver = getpid();
  MPI_Bcast(&receiver, 1, MPI_INT, 1, WORLD);
  int* data = blank(EAGER);
  if (rank == 0) {
    kill(receiver, SIGSTOP);
    for (int i = 0; i < MESSAGES; i++) {
      for (int k = 0; k < EAGER; k++) data[k] = i + k;
      MPI_Send(data, EAGER, MPI_INT, 1, 1, WORLD);
    }
    data[EAGER - 1] = BLANK;
    kill(receiver, SIGCONT);
  }
  for (int i = 0; rank == 1 && i < MESSAGES; i++) {
    MPI_Recv(data, EAGER, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(is_numbered(data, EAGER, i));
  }
}

/* Rank 0 sends once rank 1 has posted these receives. Returns what MPI_Waitall did. */
static int stream_into(int* const* buffers, int messages, int n, MPI_Datatype type, int count) {
  MPI_Request* requests = allocate(messages * sizeof *requests);
  for (int i = 0; rank == 1 && i < messages; i++) MPI_Irecv(buffers[i], count, type, 0, 1, WORLD, &requests[i]);
  MPI_Barrier(WORLD);
  for (int i = 0; rank == 0 && i < messages; i++) MPI_Isend(numbered(n, i), n, MPI_INT, 1, 1, WORLD, &requests[i]);
  return MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
}

static void bulk_arrives_intact(void) {
  int* buffers[8];
  for (int n = EAGER; n <= 10 * EAGER; n += 9 * EAGER) {
    for (int i = 0; i < LENGTH(buffers); i++) buffers[i] = blank(n + 1);
    stream_into(buffers, LENGTH(buffers), n, MPI_INT, n + 1);
    for (int i = 0; rank == 1 && i < LENGTH(buffers); i++)
      REQUIRE(is_numbered(buffers[i], n, i) && is_blank(buffers[i] + n, 1));
  }
}

static void bulk_keeps_within_a_short_buffer(void) {
  int* buffers[] = {blank(EAGER), blank(EAGER), blank(EAGER)};
  return_errors();
  const int code = stream_into(buffers, LENGTH(buffers), EAGER, MPI_INT, SMALL);
  REQUIRE_ERROR(rank == 1 ? MPI_ERR_IN_STATUS : MPI_SUCCESS, code);
  for (int i = 0; rank == 1 && i < LENGTH(buffers); i++) REQUIRE(is_blank(buffers[i] + SMALL, EAGER - SMALL));
}

static void bulk_keeps_out_of_the_gaps_of_a_datatype(void) {
  int* buffers[] = {blank(2 * EAGER), blank(2 * EAGER), blank(2 * EAGER)};
  MPI_Datatype type = strided(EAGER, 2);
  stream_into(buffers, LENGTH(buffers), EAGER, type, 1);
  MPI_Type_free(&type);
  for (int i = 0; rank == 1 && i < LENGTH(buffers); i++)
    for (int k = 0; k < EAGER; k++) REQUIRE(buffers[i][2 * k] == i + k && buffers[i][2 * k + 1] == BLANK);
}

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(first_sends_leave_unattended, 3),     CASE(eager_sends_end_without_their_receiver, 2),
      CASE(a_burst_leaves_unattended, 3),        CASE(more_than_the_socket_takes_leaves_unattended, 3),
      CASE(bulk_arrives_unattended, 2),          CASE(bulk_arrives_intact, 2),
      CASE(bulk_keeps_within_a_short_buffer, 2), CASE(bulk_keeps_out_of_the_gaps_of_a_datatype, 2),
  };
  return RUN_CASES(cases);
}
