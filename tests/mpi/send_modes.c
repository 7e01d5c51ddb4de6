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

static const struct Case CASES[] = {
    CASE(bsend_copies, 2), CASE(bsend_restart, 2), CASE(persistent_proc_null, 1),
    CASE(ssend_waits, 2),  CASE(isendrecv, 2),     CASE(finalize_freed_send, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
