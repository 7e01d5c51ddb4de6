/* A rank keeps within its memory, sleeps when it is idle, and does without what its host forbids. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define UNEXPECTED_LIMIT "2MiB"

static void a_flood_of_unexpected_messages_stays_within_the_limit(void) {
  enum { MESSAGES = 4096, INTS = 8192, FLOOD = MESSAGES * INTS * (int)sizeof(int) };
  int* data = numbered(MESSAGES + INTS, 0);
  const long before = resident_bytes();
  MPI_Barrier(WORLD);
  if (rank == 0) {
    MPI_Request* requests = allocate(MESSAGES * sizeof(MPI_Request));
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(data + i, INTS, MPI_INT, 1, 0, WORLD, &requests[i]);
    MPI_Send(NULL, 0, MPI_INT, 1, 1, WORLD);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  } else {
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE); /* it comes after all the others */
    REQUIRE(resident_bytes() - before < FLOOD / 3);             /* a sanitizer's shadow counts too */
    for (int i = 0; i < MESSAGES; i++) {
      MPI_Recv(data, INTS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
      REQUIRE(is_numbered(data, INTS, i));
    }
  }
}

static double processor_seconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* Rank 0 waits for a message, for a receive and in a barrier. A loaded host can only lower the time that it gets. */
static void idle_ranks_sleep(void) {
  const struct timespec absence = {0, 250000000};
  for (int wait = 0; wait < 3; wait++) {
    const double before = processor_seconds();
    if (rank == 1) nanosleep(&absence, NULL);
    if (wait == 2) {
      MPI_Barrier(WORLD);
    } else if (rank == wait) {
      MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Ssend(NULL, 0, MPI_INT, peer, 0, WORLD);
    }
    REQUIRE(processor_seconds() - before < 0.1);
  }
}

/* Rank 0 does `meanwhile` while its long message is on offer. */
static void send_while(void (*meanwhile)(void)) {
  int* data = rank == 0 ? numbered(LARGE, 7) : blank(LARGE);
  if (rank == 0) {
    MPI_Request request;
    MPI_Isend(data, LARGE, MPI_INT, 1, 0, WORLD, &request);
    meanwhile();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(data, LARGE, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(is_numbered(data, LARGE, 7));
  }
}

static void have_children(void) {
  int status = -1;
  const pid_t child = fork();
  if (child == 0) _exit(0);
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  REQUIRE(system("exit 0") == 0);
}

static void a_rank_may_have_children(void) { send_while(have_children); }

/* As a container does. The filter stays, so this case is the last. */
static void long_messages_need_no_access_to_the_senders_memory(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {LENGTH(rules), rules};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
  REQUIRE(syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == EPERM);
  for (int i = 0; i < 2; i++) send_while(linger);
}

static const struct Case cases[] = {
    CASE(a_flood_of_unexpected_messages_stays_within_the_limit, 2),
    CASE(idle_ranks_sleep, 2),
    CASE(a_rank_may_have_children, 2),
    CASE(long_messages_need_no_access_to_the_senders_memory, 2),
};

int main(int argc, char** argv) {
  setenv("WEFT_MCA_pml_unexpected_limit", UNEXPECTED_LIMIT, 1);
  return RUN_CASES(cases);
}
