// Small MPI programs for the observers to watch. The argument names one.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The tests rely on these numbers.
enum { EAGER = 1, RENDEZVOUS, UNEXPECTED, CANCELLED_RECEIVE, CANCELLED_SEND, PERSISTENT, CLAIMED, SIGNAL = 99 };
enum { SMALL = 8, LARGE = 32 << 20 };

static int rank;
static int size;
static char data[LARGE];

static void send_bytes(int count, int to, int tag) { MPI_Send(data, count, MPI_BYTE, to, tag, MPI_COMM_WORLD); }

static void receive_bytes(int count, int from, int tag) {
  MPI_Recv(data, count, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wait_for(MPI_Request* request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static void cancel(MPI_Request* request) {
  MPI_Cancel(request);
  wait_for(request);
}

/// Returns on rank `to` once all that the other has sent before is there.
static void signal_to(int to) { rank == to ? receive_bytes(0, 1 - to, SIGNAL) : send_bytes(0, to, SIGNAL); }

static void expected(int count, int tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Irecv(data, count, MPI_BYTE, 0, tag, MPI_COMM_WORLD, &request);
  signal_to(0);
  rank == 0 ? send_bytes(count, 1, tag) : wait_for(&request);
}

static void events(void) {
  expected(SMALL, EAGER);
  expected(LARGE, RENDEZVOUS);

  MPI_Request request;
  if (rank == 0) {
    send_bytes(SMALL, 1, UNEXPECTED);
    send_bytes(SMALL, 1, CLAIMED);
    MPI_Issend(data, SMALL, MPI_BYTE, 1, CANCELLED_SEND, MPI_COMM_WORLD, &request);
    signal_to(1);
    cancel(&request);
    MPI_Send_init(data, SMALL, MPI_BYTE, 1, PERSISTENT, MPI_COMM_WORLD, &request);
  } else {
    signal_to(1);
    receive_bytes(SMALL, 0, UNEXPECTED);
    MPI_Message message;
    MPI_Mprobe(0, CLAIMED, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, SMALL, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Irecv(data, SMALL, MPI_BYTE, 0, CANCELLED_RECEIVE, MPI_COMM_WORLD, &request);
    cancel(&request);
    MPI_Recv_init(data, SMALL, MPI_BYTE, 0, PERSISTENT, MPI_COMM_WORLD, &request);
  }
  for (int round = 0; round < 2; ++round) {
    if (rank == 1) MPI_Start(&request);
    signal_to(0);
    if (rank == 0) MPI_Start(&request);
    wait_for(&request);
  }
  MPI_Request_free(&request);
}

/// Rank R sends the next one ten messages of 1000 (R + 1) bytes, all posted beforehand, and then one of 32 MiB if R is
/// 0.
static void ring(void) {
  enum { MESSAGES = 10, ROOM = 100000 };
  MPI_Request requests[MESSAGES];
  for (size_t i = 0; i < MESSAGES; ++i) {
    MPI_Irecv(data + (i + 1) * ROOM, ROOM, MPI_BYTE, MPI_ANY_SOURCE, (int)i, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = MESSAGES; i-- > 0;) send_bytes(1000 * (rank + 1), (rank + 1) % size, i);
  MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
  if (rank == 0) send_bytes(LARGE, 1, SIGNAL);
  if (rank == 1) receive_bytes(LARGE, 0, SIGNAL);
}

/// Every other byte of eight.
static MPI_Datatype comb(void) {
  MPI_Datatype type;
  MPI_Type_vector(4, 1, 2, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  return type;
}

/// Touches byte `offset` of a comb that is being sent.
static void change(int offset) {
  if (rank == 1) return receive_bytes(4, 0, 1);
  MPI_Request request;
  MPI_Isend(data, 1, comb(), 1, 1, MPI_COMM_WORLD, &request);
  ++data[offset];
  wait_for(&request);
}

/// Receives into two combs, `offset` bytes apart.
static void interleave(int offset) {
  MPI_Request requests[2];
  for (int i = 0; i < 2; ++i) {
    rank == 0 ? send_bytes(4, 1, i)
              : (void)MPI_Irecv(&data[i == 0 ? 0 : offset], 1, comb(), 0, i, MPI_COMM_WORLD, &requests[i]);
  }
  if (rank == 1) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void leave_over(void) {
  MPI_Request request;
  if (rank == 0) MPI_Isend(data, SMALL, MPI_BYTE, 1, 5, MPI_COMM_WORLD, &request);
  if (rank == 1) MPI_Irecv(&data[SMALL], SMALL, MPI_BYTE, 0, 6, MPI_COMM_WORLD, &request);
  signal_to(1);
}

/// Sends itself a comb whose bytes from `offset` on, every other one, are initialised; and reads the byte `1 - offset`
/// of the comb that it is being received in.
static void touch(int offset) {
  char* out = malloc(SMALL);
  for (int i = offset; i < SMALL; i += 2) out[i] = 1;
  MPI_Request request;
  MPI_Irecv(data, 1, comb(), rank, 1, MPI_COMM_WORLD, &request);
  printf("before: %d\n", data[1 - offset]);
  MPI_Send(out, 1, comb(), rank, 1, MPI_COMM_WORLD);
  wait_for(&request);
  printf("after: %d\n", data[0] != 0);
  free(out);
}

/// Rank 0 waits for rank 1, which spends a second elsewhere once it knows that.
static void late(void) {
  signal_to(1);
  if (rank == 1) nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
  signal_to(0);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* scene = argv[1];
  const int offset = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
  if (strcmp(scene, "events") == 0) events();
  if (strcmp(scene, "ring") == 0) ring();
  if (strcmp(scene, "change") == 0) change(offset);
  if (strcmp(scene, "interleave") == 0) interleave(offset);
  if (strcmp(scene, "leave_over") == 0) leave_over();
  if (strcmp(scene, "touch") == 0) touch(offset);
  if (strcmp(scene, "late") == 0) late();
  return MPI_Finalize();
}
