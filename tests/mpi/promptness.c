/* What has come is taken in at the first chance, however seldom the program gives one. */
#include <pthread.h>
#include <signal.h>

#include "harness.h"

/* Rank 0 stays out of MPI until rank 1 signals that all its messages are in shared memory. */
static void one_test_takes_all(void) {
  enum { MESSAGES = 6, INTS = 8192 };
  sigset_t wake_up;
  sigemptyset(&wake_up);
  sigaddset(&wake_up, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wake_up, NULL);
  int sleeper = getpid(), signal_number, flag;
  if (rank == 0) {
    int* data = blank(MESSAGES * INTS);
    MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) MPI_Irecv(data + i * INTS, INTS, MPI_INT, 1, i, WORLD, &requests[i]);
    MPI_Send(&sleeper, 1, MPI_INT, 1, 0, WORLD);
    sigwait(&wake_up, &signal_number);
    MPI_Testall(MESSAGES, requests, &flag, MPI_STATUSES_IGNORE);
    REQUIRE(flag && is_numbered(data, MESSAGES * INTS, 0));
  } else {
    MPI_Recv(&sleeper, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < MESSAGES; i++) MPI_Send(numbered(INTS, i * INTS), INTS, MPI_INT, 0, i, WORLD);
    kill(sleeper, SIGUSR1);
  }
}

/* If each had to wait for the end of a sleep, which takes a second, they would outlast the job's time limit. */
enum { WAKE_UPS = 400 };

static void* send_late_to_self(void* round) {
  nanosleep(&(struct timespec){0, 3000000}, NULL);
  MPI_Send(round, 1, MPI_INT, rank, 0, WORLD);
  return NULL;
}

static void a_send_to_oneself_wakes_a_sleeper(void) {
  for (int round = 0, got; round < WAKE_UPS; round++) {
    pthread_t sender;
    pthread_create(&sender, NULL, send_late_to_self, &round);
    MPI_Recv(&got, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    pthread_join(sender, NULL);
    REQUIRE(got == round);
  }
}

static const struct Case CASES[] = {CASE(one_test_takes_all, 2), CASE(a_send_to_oneself_wakes_a_sleeper, 1)};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
