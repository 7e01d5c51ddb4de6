/* Buffered, synchronous and persistent sends, and the combined sends and receives. */
#include "harness.h"

static int buffered_bytes(int n) {
  int bytes;
  MPI_Pack_size(n, MPI_INT, WORLD, &bytes);
  return bytes + MPI_BSEND_OVERHEAD;
}

/* Bsend copies at once, into no more than pack size plus overhead; detach waits and gives the buffer back. */
static void bsend_copies(void) {
  FOR_EACH_SIZE(n) {
    const int messages = n == LARGE ? 4 : 500, bytes = messages * buffered_bytes(n);
    char *space = (char*)allocate((size_t)bytes + 1) + 1, *returned;
    int *data = blank(n), returned_bytes;
    if (rank == 0) {
      MPI_Buffer_attach(space, bytes);
      for (int i = 0; i < messages; i++) MPI_Bsend(number(data, n, i), n, MPI_INT, 1, 0, WORLD);
      erase(data, n);
      MPI_Barrier(WORLD);
      MPI_Buffer_detach(&returned, &returned_bytes);
      REQUIRE(returned == space && returned_bytes == bytes);
      memset(space, 0, (size_t)bytes);
    } else {
      linger();
      MPI_Barrier(WORLD);
      for (int i = 0; i < messages; i++) {
        MPI_Recv(data, n, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        REQUIRE(is_numbered(data, n, i));
      }
    }
  }
}

/* Each start of a Bsend_init sends the data of that moment, though earlier ones are still unreceived. */
static void bsend_restart(void) {
  FOR_EACH_SIZE(n) {
    int *data = blank(n), bytes = 5 * buffered_bytes(n);
    void* space = allocate((size_t)bytes);
    MPI_Request request;
    MPI_Buffer_attach(space, bytes);
    MPI_Bsend_init(data, n, MPI_INT, peer, 0, WORLD, &request);
    for (int i = 0; i < 4; i++) {
      number(data, n, 10 * i + rank);
      MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 4; i++) {
      MPI_Recv(data, n, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
      REQUIRE(is_numbered(data, n, 10 * i + peer));
    }
    MPI_Buffer_detach(&space, &bytes);
  }
}

/* Persistent requests for MPI_PROC_NULL complete on every start, touch nothing and give the null status. */
static void persistent_proc_null(void) {
  int *out = numbered(SMALL, 0), *in = blank(SMALL);
  MPI_Request requests[4];
  MPI_Status statuses[4];
  MPI_Recv_init(in, SMALL, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[0]);
  MPI_Send_init(out, SMALL, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[1]);
  MPI_Ssend_init(out, SMALL, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[2]);
  MPI_Rsend_init(out, SMALL, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[3]);
  for (int round = 0; round < 3; round++) {
    memset(statuses, 1, sizeof statuses);
    MPI_Startall(4, requests);
    MPI_Waitall(4, requests, statuses);
    REQUIRE(is_empty(&statuses[0], MPI_PROC_NULL) && is_blank(in, SMALL));
    for (int i = 0; i < 4; i++) REQUIRE(requests[i] != MPI_REQUEST_NULL);
  }
  for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
}

/* A synchronous send, even empty or to self, is not completed by arrival or a probe but only by a receive. */
static void ssend_waits(void) {
  const int sizes[] = {0, SMALL, LARGE};
  for (int k = 0; k < 2 * LENGTH(sizes); k++) {
    const int n = sizes[k / 2], other = k % 2 ? rank : peer;
    int *in = blank(n), done = 0;
    MPI_Request request;
    MPI_Issend(numbered(n, rank), n, MPI_INT, other, 0, WORLD, &request);
    MPI_Probe(other, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 100 && !done; i++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    REQUIRE(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(in, n, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(is_numbered(in, n, other));
  }
}

/* Isendrecv and its replacing form keep a datatype freed under them, and complete with MPI_PROC_NULL. */
static void isendrecv(void) {
  FOR_EACH_SIZE(n) {
    int *data = numbered(2 * n, rank), *in = blank(n);
    MPI_Datatype type = strided(n, 2);
    MPI_Request request;
    MPI_Isendrecv(data, n, MPI_INT, MPI_PROC_NULL, 0, in, n, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(is_blank(in, n));
    MPI_Isendrecv(data, 1, type, peer, 0, in, n, MPI_INT, peer, 0, WORLD, &request);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) REQUIRE(in[i] == peer + 2 * i);
    type = strided(n, 2);
    MPI_Isendrecv_replace(data, 1, type, peer, 0, peer, 0, WORLD, &request);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * n; i++) REQUIRE(data[i] == (i % 2 ? rank : peer) + i);
  }
}

/* Finalize finishes sends whose requests were freed, however late the receiver is. */
static void finalize_freed_send(void) {
  int* data = rank == 0 ? numbered(LARGE, 0) : blank(LARGE);
  MPI_Request request;
  if (rank == 1) linger();
  FOR_EACH_SIZE(n) {
    if (rank == 0) {
      MPI_Isend(data, n, MPI_INT, 1, 0, WORLD, &request);
      MPI_Request_free(&request);
    } else {
      MPI_Recv(erase(data, n), n, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
      REQUIRE(is_numbered(data, n, 0));
    }
  }
  MPI_Finalize();
  erase(data, LARGE);
}

enum { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum { BLOCKING, LARGE_COUNT, NONBLOCKING, PERSISTENT, FORMS };

static void send_in(int mode, int form, const int* data, int n) {
  typedef int Blocking(const void*, int, MPI_Datatype, int, int, MPI_Comm);
  typedef int Large(const void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
  typedef int Requesting(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
  Blocking* const blocking[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
  Large* const large[] = {MPI_Send_c, MPI_Bsend_c, MPI_Ssend_c, MPI_Rsend_c};
  Requesting* const nonblocking[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
  Requesting* const persistent[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == BLOCKING) blocking[mode](data, n, MPI_INT, peer, mode, WORLD);
  if (form == LARGE_COUNT) large[mode](data, n, MPI_INT, peer, mode, WORLD);
  if (form == NONBLOCKING) nonblocking[mode](data, n, MPI_INT, peer, mode, WORLD, &request);
  if (form == PERSISTENT) {
    persistent[mode](data, n, MPI_INT, peer, mode, WORLD, &request);
    MPI_Start(&request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE((request != MPI_REQUEST_NULL) == (form == PERSISTENT));
  if (form == PERSISTENT) MPI_Request_free(&request);
}

/* Every mode delivers in every form, and writes no more than was sent. */
static void every_mode_and_form(void) {
  void* space;
  int bytes;
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  FOR_EACH_SIZE(n) {
    int *out = blank(n), *in = blank(n + 1);
    for (int way = 0; way < MODES * FORMS; way++) {
      MPI_Request request;
      MPI_Status status;
      MPI_Irecv(in, n + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
      MPI_Barrier(WORLD);
      send_in(way % MODES, way / MODES, number(out, n, way + rank), n);
      MPI_Wait(&request, &status);
      REQUIRE(status.MPI_SOURCE == peer && status.MPI_TAG == way % MODES && count_of(&status, MPI_INT) == n);
      REQUIRE(is_numbered(in, n, way + peer) && in[n] == BLANK);
    }
  }
  MPI_Buffer_detach(&space, &bytes);
  REQUIRE(space == MPI_BUFFER_AUTOMATIC);
}

/* A shift along a line of ranks, whose ends talk to MPI_PROC_NULL; then a turn of the ring, in place. */
static void shifts(void) {
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  const int before = (rank + ranks - 1) % ranks;
  FOR_EACH_SIZE(n) {
    int *data = numbered(n, rank), *in = blank(n);
    MPI_Status status;
    MPI_Sendrecv(data, n, MPI_INT, right, 1, in, n, MPI_INT, left, 1, WORLD, &status);
    REQUIRE(rank == 0 ? is_empty(&status, MPI_PROC_NULL) && is_blank(in, n) : is_numbered(in, n, left));
    MPI_Sendrecv_replace(data, n, MPI_INT, (rank + 1) % ranks, 2, before, MPI_ANY_TAG, WORLD, &status);
    REQUIRE(is_numbered(data, n, before) && status.MPI_SOURCE == before && status.MPI_TAG == 2);
  }
}

/* A replacement by a shorter message leaves the rest and the gaps as they were, and a longer one is cut to fit. */
static void uneven_replacement(void) {
  return_errors();
  FOR_EACH_SIZE(n) {
    const int length = n - rank, shorter = n - 1;
    int* data = numbered(2 * n, 10 * rank);
    MPI_Status status;
    MPI_Datatype type = strided(length, 2);
    const int code = MPI_Sendrecv_replace(data, 1, type, peer, 0, peer, 0, WORLD, &status);
    REQUIRE(class_of(code) == (rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE) && count_of(&status, MPI_INT) == shorter);
    for (int i = 0; i < 2 * n; i++) REQUIRE(data[i] == i + 10 * (i % 2 == 0 && i < 2 * shorter ? peer : rank));
    MPI_Type_free(&type);
  }
}

/* A communicator's own buffer is used before the process's; a flush ends when its messages have gone. */
static void communicator_buffer(void) {
  int *out = numbered(LARGE, 0), *in = blank(LARGE), bytes = buffered_bytes(LARGE), flushed;
  void *space = allocate((size_t)bytes), *returned;
  MPI_Request flush;
  return_errors();
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Bsend(out, LARGE, MPI_INT, 0, 0, MPI_COMM_SELF));
  MPI_Comm_attach_buffer(MPI_COMM_SELF, space, bytes);
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Comm_attach_buffer(MPI_COMM_SELF, space, bytes));
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Bsend(out, 1, MPI_INT, 0, 0, WORLD));
  REQUIRE(MPI_Bsend(out, LARGE, MPI_INT, 0, 0, MPI_COMM_SELF) == MPI_SUCCESS);
  MPI_Comm_iflush_buffer(MPI_COMM_SELF, &flush);
  MPI_Recv(in, LARGE, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  for (flushed = 0; !flushed;) MPI_Test(&flush, &flushed, MPI_STATUS_IGNORE);
  REQUIRE(is_numbered(in, LARGE, 0) && MPI_Buffer_flush() == MPI_SUCCESS);
  MPI_Comm_detach_buffer(MPI_COMM_SELF, &returned, &bytes);
  REQUIRE(returned == space && bytes == buffered_bytes(LARGE));
}

static const struct Case CASES[] = {
    CASE(every_mode_and_form, 2), CASE(shifts, ANY_RANKS),       CASE(communicator_buffer, 1), CASE(bsend_copies, 2),
    CASE(bsend_restart, 2),       CASE(persistent_proc_null, 1), CASE(ssend_waits, 2),         CASE(isendrecv, 2),
    CASE(uneven_replacement, 2),  CASE(finalize_freed_send, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
