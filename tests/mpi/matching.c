/* Which receive gets which message: order, wildcards, probes, cancellation and truncation. */
#include "harness.h"

/* A cancelled wildcard receive is gone for every source: later messages go to later receives. */
static void cancel_any_source(void) {
  int dropped = BLANK, values[2];
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Irecv(&dropped, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], &status);
  REQUIRE(cancelled(&status));
  MPI_Barrier(WORLD);
  for (int to = 0; to < 2; to++) MPI_Isend(&rank, 1, MPI_INT, to, 0, WORLD, &requests[to]);
  for (int from = 0; from < 2; from++) {
    MPI_Recv(&values[from], 1, MPI_INT, from, 0, WORLD, &status);
    REQUIRE(values[from] == from && !cancelled(&status));
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  REQUIRE(dropped == BLANK);
}

/* Waiting on a send marked for cancellation returns; the message is either withdrawn or delivered whole. */
static void cancel_send(void) {
  FOR_EACH_SIZE(n) for (int synchronous = 0; synchronous < 2; synchronous++) {
    int *data = rank == 0 ? numbered(n, 0) : blank(n), withdrawn;
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
      (synchronous ? MPI_Issend : MPI_Isend)(data, n, MPI_INT, 1, 0, WORLD, &request);
      MPI_Cancel(&request);
      MPI_Wait(&request, &status);
      withdrawn = cancelled(&status);
      REQUIRE(withdrawn || !synchronous);
      MPI_Send(&withdrawn, 1, MPI_INT, 1, 1, WORLD);
      MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    } else {
      MPI_Recv(&withdrawn, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
      if (!withdrawn) MPI_Recv(data, n, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
      MPI_Recv(data, n, MPI_INT, 0, 0, WORLD, &status);
      REQUIRE(count_of(&status, MPI_INT) == 0 && (withdrawn ? is_blank(data, n) : is_numbered(data, n, 0)));
    }
  }
}

/* A message too long is reported (by Waitall in the status) and nothing past the buffer is written. */
static void truncation(void) {
  return_errors();
  FOR_EACH_SIZE(n) for (int posted = 0; posted < 2; posted++) {
    int* data = rank == 0 ? numbered(n, 0) : blank(n);
    MPI_Request request;
    MPI_Status status;
    if (rank == 1 && posted) MPI_Irecv(data, n / 2, MPI_INT, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) {
      MPI_Send(data, n, MPI_INT, 1, 0, WORLD);
    } else if (posted) {
      REQUIRE(class_of(MPI_Waitall(1, &request, &status)) == MPI_ERR_IN_STATUS);
      REQUIRE(class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    } else {
      MPI_Probe(0, 0, WORLD, &status);
      REQUIRE(class_of(MPI_Recv(data, n / 2, MPI_INT, 0, 0, WORLD, &status)) == MPI_ERR_TRUNCATE);
    }
    REQUIRE(rank == 0 || is_blank(data + n / 2, n - n / 2));
  }
}

/* A message to self, its request freed, can be claimed by Mprobe; it is then hidden from other probes. */
static void mprobe_self(void) {
  FOR_EACH_SIZE(n) {
    int *in = blank(n), found;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    MPI_Isend(numbered(n, 7), n, MPI_INT, 0, 4, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &message, &status);
    REQUIRE(status.MPI_TAG == 4 && count_of(&status, MPI_INT) == n);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    REQUIRE(!found);
    MPI_Mrecv(in, n, MPI_INT, &message, &status);
    REQUIRE(message == MPI_MESSAGE_NULL && count_of(&status, MPI_INT) == n && is_numbered(in, n, 7));
  }
}

/* Wildcard receives and probes see each sender's messages in order, whatever their size, with a true status. */
static void wildcard_order(void) {
  enum { MESSAGES = 30 };
  const int sizes[] = {LARGE, SMALL, MEDIUM, 1};
  int *data = numbered(LARGE + MESSAGES, 100 * rank), next[3] = {0}, index, found;
  MPI_Request requests[MESSAGES];
  MPI_Message message;
  MPI_Status status;
  if (rank > 0) {
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(data + i, sizes[i % 4], MPI_INT, 0, 50 - i, WORLD, &requests[i]);
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    return;
  }
  for (int k = 0; k < 2 * MESSAGES; k++) {
    if (k % 3 == 0) {
      MPI_Irecv(data, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests);
      MPI_Waitany(1, requests, &index, &status);
    } else if (k % 3 == 1) {
      MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
      MPI_Recv(data, LARGE, MPI_INT, status.MPI_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    } else {
      for (found = 0; !found;) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &message, &status);
      MPI_Mrecv(data, LARGE, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    REQUIRE(status.MPI_SOURCE == 1 || status.MPI_SOURCE == 2);
    const int i = next[status.MPI_SOURCE]++;
    REQUIRE(status.MPI_TAG == 50 - i && count_of(&status, MPI_INT) == sizes[i % 4]);
    REQUIRE(is_numbered(data, sizes[i % 4], 100 * status.MPI_SOURCE + i));
  }
}

/* Order holds past 65536 messages to one peer, even when more than that many wait unreceived. */
static void sequence_wrap(void) {
  enum { MESSAGES = 70000 };
  int* data = numbered(MESSAGES + MEDIUM, 0);
  MPI_Request* requests = allocate(MESSAGES * sizeof *requests);
  for (int backlog = 0; backlog < 2; backlog++) {
    if (rank == 1 && backlog) MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; i++) {
      const int n = i % 1000 ? 1 : MEDIUM;
      if (rank == 0)
        MPI_Isend(data + i, n, MPI_INT, 1, 0, WORLD, &requests[i]);
      else
        MPI_Recv(data, n, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
      REQUIRE(rank == 0 || is_numbered(data, n, i));
    }
    if (rank == 0 && backlog) MPI_Barrier(WORLD);
    if (rank == 0) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  }
}

static const struct Case CASES[] = {
    CASE(cancel_any_source, 2), CASE(cancel_send, 2),    CASE(truncation, 2),
    CASE(mprobe_self, 1),       CASE(wildcard_order, 3), CASE(sequence_wrap, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
