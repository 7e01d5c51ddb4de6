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

enum { BURSTS = 4, BURST = 6, SENT = BURSTS * BURST, TAGS = 3, LONGEST = 40000, MOST_RANKS = 3 };
enum { ARRIVALS = MOST_RANKS * SENT };

struct Planned {
  int tag, length, taken;
};

struct Posted {
  int source, tag, *data;
  MPI_Status status;
};

/* Both ends work this out for themselves. */
static struct Planned planned(int seed, int from, int to, int position) {
  unsigned long long state = ((seed * 8ULL + from) * 8 + to) * SENT + position;
  draw(&state, 1);
  const int tag = draw(&state, TAGS);
  return (struct Planned){tag, 1 + draw(&state, draw(&state, 4) == 0 ? LONGEST : 20), 0};
}

/* The naive matcher: the earliest message of a sender that is not taken and has an acceptable tag, or -1. */
static int earliest(const struct Planned* messages, int tag) {
  for (int i = 0; i < SENT; i++)
    if (!messages[i].taken && (tag == MPI_ANY_TAG || tag == messages[i].tag)) return i;
  return -1;
}

/* Which sender a wildcard gets is open. Given that, the order of posting decides all the rest. */
static void check_matches(int seed, const struct Posted* posted, int count) {
  struct Planned messages[MOST_RANKS][SENT];
  for (int i = 0; i < ranks * SENT; i++) messages[i / SENT][i % SENT] = planned(seed, i / SENT, rank, i % SENT);
  for (const struct Posted* receive = posted; receive < posted + count; receive++) {
    for (int from = 0; from < ranks; from++) {
      const int position = earliest(messages[from], receive->tag);
      const int acceptable = position >= 0 && (receive->source == from || receive->source == MPI_ANY_SOURCE);
      if (cancelled(&receive->status)) {
        REQUIRE(!acceptable);
      } else if (receive->status.MPI_SOURCE == from) {
        REQUIRE(acceptable);
        struct Planned* message = &messages[from][position];
        message->taken = 1;
        REQUIRE(receive->status.MPI_TAG == message->tag && count_of(&receive->status, MPI_INT) == message->length);
        REQUIRE(is_numbered(receive->data, message->length, from * SENT + position));
      }
    }
  }
  for (int from = 0; from < ranks; from++) REQUIRE(earliest(messages[from], MPI_ANY_TAG) == -1);
}

static void post(struct Posted* receive, int source, int tag, MPI_Request* request) {
  receive->source = source, receive->tag = tag;
  MPI_Irecv(receive->data, LONGEST, MPI_INT, source, tag, WORLD, request);
}

/* Bursts of sends and of receives with random patterns, on every rank. Last come receives for whatever is left. */
static void random_traffic(void) {
  const int arrivals = ranks * SENT, *out = numbered(LONGEST + ARRIVALS, rank * SENT);
  struct Posted posted[2 * ARRIVALS];
  MPI_Request sends[ARRIVALS], receives[2 * ARRIVALS];
  for (int i = 0; i < 2 * arrivals; i++) posted[i].data = allocate(LONGEST * sizeof(int));
  for (int seed = 0; seed < 20; seed++) {
    unsigned long long state = seed * 8ULL + rank;
    int sent = 0, count = 0, index;
    for (int burst = 0; burst < BURSTS; burst++) {
      for (int left = draw(&state, ranks * BURST); left > 0; left--, count++) {
        const int source = draw(&state, ranks + 1), tag = draw(&state, TAGS + 1);
        post(&posted[count], source < ranks ? source : MPI_ANY_SOURCE, tag < TAGS ? tag : MPI_ANY_TAG,
             &receives[count]);
      }
      for (; sent < (burst + 1) * BURST * ranks; sent++) {
        const struct Planned message = planned(seed, rank, sent % ranks, sent / ranks);
        (draw(&state, 4) ? MPI_Isend : MPI_Issend)(out + sent / ranks, message.length, MPI_INT, sent % ranks,
                                                   message.tag, WORLD, &sends[sent]);
      }
      MPI_Barrier(WORLD);
    }
    for (int i = 0; i < arrivals; i++, count++) post(&posted[count], MPI_ANY_SOURCE, MPI_ANY_TAG, &receives[count]);
    for (int i = 0; i < arrivals; i++) {
      MPI_Status status;
      MPI_Waitany(count, receives, &index, &status);
      posted[index].status = status;
    }
    for (int i = 0; i < count; i++) {
      if (receives[i] == MPI_REQUEST_NULL) continue;
      MPI_Cancel(&receives[i]);
      MPI_Wait(&receives[i], &posted[i].status);
    }
    MPI_Waitall(sent, sends, MPI_STATUSES_IGNORE);
    check_matches(seed, posted, count);
    MPI_Barrier(WORLD);
  }
}

/* Probes of MPI_PROC_NULL succeed at once, and the message that a matched one gives can be received. */
static void probe_proc_null(void) {
  int found = 0, value = BLANK;
  MPI_Message message;
  MPI_Request request;
  MPI_Status status;
  MPI_Iprobe(MPI_PROC_NULL, 1, WORLD, &found, &status);
  REQUIRE(found && is_empty(&status, MPI_PROC_NULL));
  MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &message, &status);
  REQUIRE(message == MPI_MESSAGE_NO_PROC);
  MPI_Imrecv(&value, 1, MPI_INT, &message, &request);
  MPI_Wait(&request, &status);
  REQUIRE(message == MPI_MESSAGE_NULL && is_empty(&status, MPI_PROC_NULL) && value == BLANK);
}

static const struct Case CASES[] = {
    CASE(random_traffic, ANY_RANKS),
    CASE(probe_proc_null, 1),
    CASE(cancel_any_source, 2),
    CASE(cancel_send, 2),
    CASE(truncation, 2),
    CASE(mprobe_self, 1),
    CASE(wildcard_order, 3),
    CASE(sequence_wrap, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
