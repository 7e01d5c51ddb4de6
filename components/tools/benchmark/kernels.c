#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

#define WORLD MPI_COMM_WORLD
enum { PAGE = 4096, PERIOD = 4093, WINDOW = 64, THREADS = 2, WINDOWS_PER_THREAD = 50, MOST_BYTES = 1 << 30 };
enum { ACKNOWLEDGEMENT, DATA, DATA_BACKWARDS };
typedef unsigned char Byte;

static int rank, ranks, peer, size;
static Byte *out, *in, *from_mpi;
static size_t capacity;
static MPI_Request* requests;
static int persistent_requests;
static MPI_Datatype layout;
static size_t layout_span;
static bool (*layout_covers)(size_t offset);
static MPI_Comm lanes[THREADS];
static bool has_lanes;

/* A message is `pattern` from some stamp on, repeated. The period is prime, so a misplaced page or fragment shows. */
static Byte pattern[PERIOD + 256];
static Byte stamp;
static bool thorough;

void require(bool holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "benchmark: %s\n", complaint);
  MPI_Abort(WORLD, 1);
  abort();
}

static size_t smaller(size_t one, size_t other) { return one < other ? one : other; }
static Byte* slot(Byte* buffer, int index) { return buffer + (size_t)index * (size_t)size; }

static void fill(Byte* message, Byte mark) {
  if (size > 0) message[0] = pattern[mark];
  for (size_t at = 0; thorough && at < (size_t)size; at += PERIOD) {
    memcpy(message + at, pattern + mark, smaller(PERIOD, size - at));
  }
}

static void check(const Byte* message, Byte mark) {
  require(size == 0 || message[0] == pattern[mark], "wrong payload");
  for (size_t at = 0; thorough && at < (size_t)size; at += PERIOD) {
    require(memcmp(message + at, pattern + mark, smaller(PERIOD, size - at)) == 0, "wrong payload");
  }
}

static void acknowledge(MPI_Comm comm) {
  if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, peer, ACKNOWLEDGEMENT, comm, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Send(NULL, 0, MPI_BYTE, peer, ACKNOWLEDGEMENT, comm);
}

/* Untouched pages would all map to one page of zeros, and flatter large transfers. */
static void reserve(double bytes) {
  require(bytes <= MOST_BYTES, "that size needs buffers of more than 1 GiB");
  if (capacity > (size_t)bytes) return;
  capacity = ((size_t)bytes / PAGE + 1) * PAGE;
  free(out);
  free(in);
  out = aligned_alloc(PAGE, capacity);
  in = aligned_alloc(PAGE, capacity);
  require(out != NULL && in != NULL, "out of memory");
  memset(out, 1, capacity);
  memset(in, 1, capacity);
}

static void reserve_requests(int count) {
  requests = calloc(count, sizeof(MPI_Request));
  require(requests != NULL, "out of memory");
}

static void prepare_one(void) { reserve(size); }
static void prepare_two(void) { reserve(2.0 * size); }
static void prepare_one_per_rank(void) { reserve((double)ranks * size); }

/* Round trips */

static int bounce(Byte* from, Byte* to, int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(from, count, type, peer, DATA, WORLD);
  MPI_Recv(to, count, type, peer, DATA, WORLD, MPI_STATUS_IGNORE);
  if (rank != 0) MPI_Send(from, count, type, peer, DATA, WORLD);
  return 2;
}

static int bounce_bytes(Byte* from, Byte* to) {
  fill(from, ++stamp);
  const int hops = bounce(from, to, size, MPI_BYTE);
  check(to, stamp);
  return hops;
}

static int latency(void) { return bounce_bytes(out, in); }
static int allocated(void) { return bounce_bytes(from_mpi, from_mpi + size); }

static void prepare_allocated(void) {
  prepare_two();
  MPI_Alloc_mem(2 * (MPI_Aint)size, MPI_INFO_NULL, &from_mpi);
  memset(from_mpi, 0, 2 * (size_t)size);
}

/* As an application does it: every byte is written before the send and read after the receive. */
static int exchange(void) {
  memset(out, ++stamp, size);
  MPI_Sendrecv(out, size, MPI_BYTE, peer, DATA, in, size, MPI_BYTE, peer, DATA, WORLD, MPI_STATUS_IGNORE);
  require(memcmp(in, out, size) == 0, "wrong payload");
  return 1;
}

/* Derived datatypes */

static int typed(void) {
  const size_t checked = thorough ? layout_span : 1;
  const Byte* const values = pattern + ++stamp;
  for (size_t at = 0; at < checked; ++at) out[at] = values[at % PERIOD], in[at] = 0;
  const int hops = bounce(out, in, 1, layout);
  for (size_t at = 0; at < checked; ++at) require(in[at] == (layout_covers(at) ? out[at] : 0), "wrong payload");
  return hops;
}

static void prepare_layout(double span, bool (*covers)(size_t)) {
  require(size >= 2, "a datatype's size must be at least 2");
  reserve(span);
  layout_span = (size_t)span;
  layout_covers = covers;
}

static bool in_column(size_t offset) { return offset % 32 < 8; }
static bool in_face(size_t offset) { return offset % (8 * (size_t)size) < 16; }
static bool in_particle(size_t offset) {
  const size_t word = offset % 64 / 4;
  return word == 0 || (word >= 2 && word < 8) || word == 14;
}

static void prepare_column(void) {
  prepare_layout(32.0 * size, in_column);
  MPI_Type_vector(size, 1, 4, MPI_DOUBLE, &layout);
  MPI_Type_commit(&layout);
}

static void prepare_face(void) {
  prepare_layout(8.0 * size * size * size, in_face);
  const int whole[] = {size, size, size}, part[] = {size, size, 2}, start[] = {0, 0, 0};
  MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &layout);
  MPI_Type_commit(&layout);
}

static void prepare_particles(void) {
  prepare_layout(64.0 * size, in_particle);
  const int lengths[] = {1, 3, 1};
  const MPI_Aint offsets[] = {0, 8, 56};
  const MPI_Datatype fields[] = {MPI_INT, MPI_DOUBLE, MPI_FLOAT};
  MPI_Datatype record, padded;
  MPI_Type_create_struct(3, lengths, offsets, fields, &record);
  MPI_Type_create_resized(record, 0, 64, &padded);
  MPI_Type_contiguous(size, padded, &layout);
  MPI_Type_commit(&layout);
  MPI_Type_free(&record);
  MPI_Type_free(&padded);
}

/* Streams */

static int window_size(void) { return size > 1 << 20 ? 4 : size > 1 << 16 ? 16 : WINDOW; }
static void prepare_window(void) { reserve((double)window_size() * size); }

static void fill_window(Byte* buffer, Byte mark) {
  for (int i = 0, count = window_size(); rank == 0 && i < count; ++i) fill(slot(buffer, i), mark + i);
}

static int finish_window(MPI_Comm comm, Byte* buffer, Byte mark, MPI_Request* pending) {
  const int count = window_size();
  MPI_Waitall(count, pending, MPI_STATUSES_IGNORE);
  for (int i = thorough ? 0 : count - 1; rank != 0 && i < count; ++i) check(slot(buffer, i), mark + i);
  acknowledge(comm);
  return count;
}

static int window(MPI_Comm comm, Byte* buffer, Byte mark) {
  MPI_Request pending[WINDOW];
  fill_window(buffer, mark);
  for (int i = 0, count = window_size(); i < count; ++i) {
    if (rank == 0) MPI_Isend(slot(buffer, i), size, MPI_BYTE, peer, DATA, comm, &pending[i]);
    if (rank != 0) MPI_Irecv(slot(buffer, i), size, MPI_BYTE, peer, DATA, comm, &pending[i]);
  }
  return finish_window(comm, buffer, mark, pending);
}

static int stream(void) { return window(WORLD, in, ++stamp); }

static void prepare_persistent(void) {
  prepare_window();
  reserve_requests(WINDOW);
  persistent_requests = peer == MPI_PROC_NULL ? 0 : window_size();
  for (int i = 0; i < persistent_requests; ++i) {
    if (rank == 0) MPI_Send_init(slot(in, i), size, MPI_BYTE, peer, DATA, WORLD, &requests[i]);
    if (rank != 0) MPI_Recv_init(slot(in, i), size, MPI_BYTE, peer, DATA, WORLD, &requests[i]);
  }
}

static int persistent(void) {
  fill_window(in, ++stamp);
  MPI_Startall(persistent_requests, requests);
  return finish_window(WORLD, in, stamp, requests);
}

static void prepare_threads(void) {
  prepare_window();
  for (int i = 0; i < THREADS; ++i) MPI_Comm_dup(WORLD, &lanes[i]);
  has_lanes = true;
}

static void* run_lane(void* lane) {
  for (int i = 0; i < WINDOWS_PER_THREAD; ++i) window(*(MPI_Comm*)lane, lane == lanes ? out : in, i);
  return NULL;
}

static int threads(void) {
  pthread_t workers[THREADS];
  for (int i = 0; i < THREADS; ++i) require(pthread_create(&workers[i], NULL, run_lane, &lanes[i]) == 0, "no thread");
  for (int i = 0; i < THREADS; ++i) pthread_join(workers[i], NULL);
  return THREADS * WINDOWS_PER_THREAD * window_size();
}

/* Matching: `size` receives or messages wait under distinct tags, and the other side comes in the opposite order. */

static void prepare_queue(void) {
  require(size >= 1 && size <= 1 << 20, "a queue's length must be from 1 to 1048576");
  reserve((double)size * sizeof(int));
  reserve_requests(size);
}

static int posted(void) {
  int* const values = (int*)in;
  ++stamp;
  for (int i = 0; rank != 0 && i < size; ++i) MPI_Irecv(&values[i], 1, MPI_INT, peer, DATA + i, WORLD, &requests[i]);
  acknowledge(WORLD);
  for (int i = size - 1; rank == 0 && i >= 0; --i) MPI_Send(&(int){i + stamp}, 1, MPI_INT, peer, DATA + i, WORLD);
  if (rank != 0) MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; rank != 0 && i < size; ++i) require(values[i] == i + stamp, "wrong match");
  return size;
}

static int unexpected(void) {
  int* const values = (int*)out;
  ++stamp;
  for (int i = 0; rank == 0 && i < size; ++i) {
    values[i] = i + stamp;
    MPI_Isend(&values[i], 1, MPI_INT, peer, DATA + i, WORLD, &requests[i]);
  }
  for (int i = size - 1; rank != 0 && i >= 0; --i) {
    MPI_Recv(values, 1, MPI_INT, peer, DATA + i, WORLD, MPI_STATUS_IGNORE);
    require(*values == i + stamp, "wrong match");
  }
  if (rank == 0) MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
  acknowledge(WORLD);
  return size;
}

/* All ranks */

static int halo(void) {
  const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  MPI_Request pending[4];
  ++stamp;
  fill(slot(out, 0), stamp + rank);
  fill(slot(out, 1), stamp - rank - 1);
  MPI_Irecv(slot(in, 0), size, MPI_BYTE, left, DATA, WORLD, &pending[0]);
  MPI_Irecv(slot(in, 1), size, MPI_BYTE, right, DATA_BACKWARDS, WORLD, &pending[1]);
  MPI_Isend(slot(out, 0), size, MPI_BYTE, right, DATA, WORLD, &pending[2]);
  MPI_Isend(slot(out, 1), size, MPI_BYTE, left, DATA_BACKWARDS, WORLD, &pending[3]);
  MPI_Waitall(4, pending, MPI_STATUSES_IGNORE);
  check(slot(in, 0), stamp + left);
  check(slot(in, 1), stamp - right - 1);
  return 1;
}

static void prepare_sum(void) {
  require(size > 0 && size % sizeof(double) == 0, "allreduce's size must be a multiple of 8");
  reserve(size);
}

static int allreduce(void) {
  const int count = size / (int)sizeof(double), checked = thorough ? count : 1;
  double *const terms = (double*)out, *const sums = (double*)in;
  ++stamp;
  for (int i = 0; i < checked; ++i) terms[i] = stamp + i + rank;
  MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
  for (int i = 0; i < checked; ++i) require(sums[i] == (stamp + i + (ranks - 1) / 2.0) * ranks, "wrong sum");
  return 1;
}

static int bcast(void) {
  const int root = ++stamp % ranks;
  if (rank == root) fill(in, stamp);
  MPI_Bcast(in, size, MPI_BYTE, root, WORLD);
  check(in, stamp);
  return 1;
}

static int alltoall(void) {
  ++stamp;
  for (int to = 0; to < ranks; ++to) fill(slot(out, to), stamp + rank + 2 * to);
  MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, WORLD);
  for (int from = 0; from < ranks; ++from) check(slot(in, from), stamp + from + 2 * rank);
  return 1;
}

static int barrier(void) {
  MPI_Barrier(WORLD);
  return 1;
}

static int comm_dup(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_free(&copy);
  return 1;
}

static const Kernel kernels[] = {
    {"latency", prepare_one, latency, true, 0},
    {"p99", prepare_one, latency, true, 100},
    {"p999", prepare_one, latency, true, 1000},
    {"allocated", prepare_allocated, allocated, true, 0},
    {"exchange", prepare_one, exchange, true, 0},
    {"column", prepare_column, typed, true, 0},
    {"face", prepare_face, typed, true, 0},
    {"particles", prepare_particles, typed, true, 0},
    {"stream", prepare_window, stream, true, 0},
    {"persistent", prepare_persistent, persistent, true, 0},
    {"threads", prepare_threads, threads, true, 0},
    {"posted", prepare_queue, posted, true, 0},
    {"unexpected", prepare_queue, unexpected, true, 0},
    {"halo", prepare_two, halo, false, 0},
    {"allreduce", prepare_sum, allreduce, false, 0},
    {"bcast", prepare_one, bcast, false, 0},
    {"alltoall", prepare_one_per_rank, alltoall, false, 0},
    {"barrier", prepare_one, barrier, false, 0},
    {"comm_dup", prepare_one, comm_dup, false, 0},
};

const Kernel* find_kernel(const char* name) {
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; ++i) {
    if (strcmp(kernels[i].name, name) == 0) return &kernels[i];
  }
  return NULL;
}

bool takes_part(const Kernel* kernel) { return !kernel->pair || peer != MPI_PROC_NULL; }

void open_kernel(const Kernel* kernel, int message_size) {
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  require(ranks >= 2, "needs at least 2 ranks");
  peer = rank == 0 ? ranks - 1 : rank == ranks - 1 ? 0 : MPI_PROC_NULL;
  size = message_size;
  layout = MPI_DATATYPE_NULL;
  stamp = 0;
  /* Neighbouring stamps begin differently, and no byte is 0, which stands for a gap in a datatype. */
  for (size_t at = 0; at < sizeof pattern; ++at) pattern[at] = 1 + (at + at / 256 * at * at) % 255;
  kernel->prepare();
}

void check_kernel(const Kernel* kernel) {
  thorough = true;
  if (takes_part(kernel)) kernel->round();
  thorough = false;
}

void close_kernel(void) {
  if (layout != MPI_DATATYPE_NULL) MPI_Type_free(&layout);
  if (from_mpi != NULL) MPI_Free_mem(from_mpi);
  for (int i = 0; has_lanes && i < THREADS; ++i) MPI_Comm_free(&lanes[i]);
  while (persistent_requests > 0) MPI_Request_free(&requests[--persistent_requests]);
  free(requests);
  requests = NULL;
  from_mpi = NULL;
  has_lanes = false;
}
