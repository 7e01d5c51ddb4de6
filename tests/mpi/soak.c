/* Random traffic of every kind, with every byte checked: soak [SEED [SECONDS]].
 *
 * All ranks draw the same plan for a round from the seed, so each knows what it must receive. How a rank sends and
 * receives its part is its own choice. Rank 0 prints the most memory that a rank has, ten times along the way, and a
 * run that is long enough fails unless every rank's memory is flat. */
#include <pthread.h>

#include "flatness.h"
#include "harness.h"

enum { MOST_THREADS = 3, ROUNDS = 6, MOST_MESSAGES = 300, TAGS = 4, ROUND_INTS = 1 << 19 };

typedef unsigned long long Random;

struct Message {
  int from, to, tag, ints, first;
};

struct Plan {
  struct Message messages[MOST_MESSAGES];
  int count, most_ints, any_source, any_tag;
  int receives_first; /* which allows blocking and ready sends */
};

/* Room for `ints` ints, one in every `stride`, to be passed as `count` of `type`. */
struct Buffer {
  int* data;
  int ints, stride, ragged, from_mpi, count;
  MPI_Datatype type;
};

/* One rank's part of a round. */
struct Round {
  struct Plan plan;
  MPI_Comm comm;
  Random* own;
  int self, receives, requests;
  const struct Message* wanted[MOST_MESSAGES]; /* what gives each receive its source and tag */
  struct Buffer buffers[2 * MOST_MESSAGES];    /* these three: the receives, and then the sends */
  MPI_Request pending[2 * MOST_MESSAGES];
  MPI_Status statuses[2 * MOST_MESSAGES];
};

struct Worker {
  pthread_t thread;
  MPI_Comm comm;
  Random common, own;
  long messages, communicators, cancels;
};

static int chance(Random* random, int one_in) { return draw(random, one_in) == 0; }

/* Short lengths are as likely as long ones, by order of magnitude. */
static int draw_length(Random* random, int most) {
  const int bound = most >> draw(random, 20);
  return draw(random, (bound > 0 ? bound : most) + 1);
}

/* The longer pauses leave unfinished work to the library's own thread, and let the peers fall asleep. */
static void maybe_pause(Random* random, int one_in) {
  if (chance(random, one_in)) nanosleep(&(struct timespec){0, draw_length(random, 12000000)}, NULL);
}

static long place_of(const struct Buffer* buffer, long index) {
  return index * buffer->stride + (buffer->ragged ? (index * index >> 3) % buffer->stride : 0);
}

static void give_derived_type(struct Buffer* buffer, Random* random) {
  buffer->stride = 1 + draw(random, 3);
  buffer->count = 1;
  switch (draw(random, 4)) {
    case 0:
      MPI_Type_vector(buffer->ints, 1, buffer->stride, MPI_INT, &buffer->type);
      break;
    case 1:
      MPI_Type_create_resized(MPI_INT, 0, buffer->stride * (MPI_Aint)sizeof(int), &buffer->type);
      buffer->count = buffer->ints;
      break;
    case 2:
      MPI_Type_create_subarray(2, (int[]){buffer->ints, buffer->stride}, (int[]){buffer->ints, 1}, (int[]){0, 0},
                               MPI_ORDER_C, MPI_INT, &buffer->type);
      break;
    default:
      buffer->ragged = 1;
      int* places = malloc(buffer->ints * sizeof *places);
      REQUIRE(places != NULL);
      for (int i = 0; i < buffer->ints; i++) places[i] = (int)place_of(buffer, i);
      MPI_Type_create_indexed_block(buffer->ints, 1, places, MPI_INT, &buffer->type);
      free(places);
  }
  MPI_Type_commit(&buffer->type);
}

static struct Buffer make_buffer(Random* random, int ints) {
  struct Buffer buffer = {.ints = ints, .stride = 1, .from_mpi = chance(random, 3), .count = ints, .type = MPI_INT};
  if (ints > 0 && chance(random, 4)) give_derived_type(&buffer, random);
  const int extent = ints * buffer.stride + 1;
  if (buffer.from_mpi) {
    MPI_Alloc_mem((MPI_Aint)(extent * sizeof(int)), MPI_INFO_NULL, &buffer.data);
  } else {
    buffer.data = malloc(extent * sizeof(int));
  }
  REQUIRE(buffer.data != NULL);
  erase(buffer.data, extent);
  return buffer;
}

static struct Buffer make_filled(Random* random, int ints, int first) {
  const struct Buffer buffer = make_buffer(random, ints);
  for (long i = 0; i < ints; i++) buffer.data[place_of(&buffer, i)] = first + (int)i;
  return buffer;
}

/* Requires that exactly these ints were written, and frees the buffer. */
static void check_and_free(struct Buffer* buffer, int ints, int first) {
  for (long i = 0; i < ints; i++) {
    int* place = &buffer->data[place_of(buffer, i)];
    REQUIRE(*place == first + i);
    *place = BLANK;
  }
  REQUIRE(is_blank(buffer->data, buffer->ints * buffer->stride + 1));
  if (buffer->type != MPI_INT) MPI_Type_free(&buffer->type);
  if (buffer->from_mpi) {
    MPI_Free_mem(buffer->data);
  } else {
    free(buffer->data);
  }
}

static void draw_plan(struct Plan* plan, Random* common, int size) {
  plan->count = 1 + draw_length(common, MOST_MESSAGES - 1);
  plan->most_ints = chance(common, 2) ? ROUND_INTS / plan->count : draw_length(common, ROUND_INTS / plan->count);
  plan->any_source = chance(common, 3);
  plan->any_tag = chance(common, 3);
  plan->receives_first = chance(common, 3);
  for (struct Message* message = plan->messages; message < plan->messages + plan->count; message++) {
    message->from = draw(common, size);
    message->to = draw(common, size);
    message->tag = draw(common, TAGS);
    message->ints = chance(common, 2) ? draw(common, plan->most_ints + 1) : draw_length(common, plan->most_ints);
    message->first = draw(common, 1 << 30);
  }
}

static void shuffle_receives(struct Round* round) {
  for (int i = 0; i < round->plan.count; i++) {
    if (round->plan.messages[i].to != round->self) continue;
    const int place = draw(round->own, round->receives + 1);
    round->wanted[round->receives++] = round->wanted[place];
    round->wanted[place] = &round->plan.messages[i];
  }
  round->requests = round->receives;
}

static void start_receive(struct Round* round, int index, int may_block) {
  const int source = round->plan.any_source ? MPI_ANY_SOURCE : round->wanted[index]->from;
  const int tag = round->plan.any_tag ? MPI_ANY_TAG : round->wanted[index]->tag;
  const struct Buffer in = round->buffers[index] = make_buffer(round->own, round->plan.most_ints);
  MPI_Request* request = &round->pending[index];
  MPI_Message message;
  switch (draw(round->own, may_block ? 4 : 2)) {
    case 0:
      MPI_Recv_init(in.data, in.count, in.type, source, tag, round->comm, request);
      MPI_Start(request);
      break;
    case 2:
      MPI_Mprobe(source, tag, round->comm, &message, MPI_STATUS_IGNORE);
      MPI_Imrecv(in.data, in.count, in.type, &message, request);
      break;
    case 3:
      MPI_Probe(source, tag, round->comm, MPI_STATUS_IGNORE);
      __attribute__((fallthrough));
    default:
      MPI_Irecv(in.data, in.count, in.type, source, tag, round->comm, request);
  }
}

static void start_send(struct Round* round, const struct Message* message) {
  typedef int Blocking(const void*, int, MPI_Datatype, int, int, MPI_Comm);
  typedef int Requesting(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
  Blocking* const blocking[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
  Requesting* const immediate[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
  Requesting* const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};

  const int mode = chance(round->own, 2) ? 0 : draw(round->own, 3 + round->plan.receives_first);
  const int form = draw(round->own, 2 + round->plan.receives_first);
  const struct Buffer out = round->buffers[round->requests] = make_filled(round->own, message->ints, message->first);
  MPI_Request* request = &round->pending[round->requests++];
  if (form == 2) {
    blocking[mode](out.data, out.count, out.type, message->to, message->tag, round->comm);
    *request = MPI_REQUEST_NULL;
  } else {
    (form == 0 ? immediate : persistent)[mode](out.data, out.count, out.type, message->to, message->tag, round->comm,
                                               request);
    if (form == 1) MPI_Start(request);
  }
}

static void complete(struct Round* round) {
  const int way = draw(round->own, 3);
  if (way == 0) MPI_Waitall(round->requests, round->pending, round->statuses);
  for (int done = 0; way == 1 && !done;) MPI_Testall(round->requests, round->pending, &done, round->statuses);
  for (int index = 0; way == 2 && index != MPI_UNDEFINED;) {
    MPI_Status status;
    MPI_Waitany(round->requests, round->pending, &index, &status);
    if (index != MPI_UNDEFINED) round->statuses[index] = status;
  }
  for (int i = 0; i < round->requests; i++)
    if (round->pending[i] != MPI_REQUEST_NULL) MPI_Request_free(&round->pending[i]);
}

/* Each receive, in the order of posting, must hold the oldest message left from its source that it accepts. */
static void check(struct Round* round) {
  const struct Plan* plan = &round->plan;
  char taken[MOST_MESSAGES] = {0};
  for (int i = 0; i < round->receives; i++) {
    const MPI_Status* status = &round->statuses[i];
    REQUIRE(plan->any_source || status->MPI_SOURCE == round->wanted[i]->from);
    int oldest = 0;
    for (; oldest < plan->count; oldest++) {
      const struct Message* message = &plan->messages[oldest];
      const int accepted = plan->any_tag || message->tag == round->wanted[i]->tag;
      if (!taken[oldest] && message->to == round->self && message->from == status->MPI_SOURCE && accepted) break;
    }
    REQUIRE(oldest < plan->count);
    taken[oldest] = 1;
    const struct Message* message = &plan->messages[oldest];
    REQUIRE(status->MPI_TAG == message->tag && count_of(status, MPI_INT) == message->ints);
    check_and_free(&round->buffers[i], message->ints, message->first);
  }
  struct Buffer* sent = &round->buffers[round->receives];
  for (const struct Message* message = plan->messages; message < plan->messages + plan->count; message++)
    if (message->from == round->self) check_and_free(sent++, message->ints, message->first);
}

static void exchange(struct Worker* worker, MPI_Comm comm) {
  struct Round round = {.comm = comm, .own = &worker->own};
  int size;
  MPI_Comm_rank(comm, &round.self);
  MPI_Comm_size(comm, &size);
  draw_plan(&round.plan, &worker->common, size);
  shuffle_receives(&round);

  const int early = round.plan.receives_first ? round.receives : draw(round.own, round.receives + 1);
  for (int i = 0; i < early; i++) start_receive(&round, i, 0);
  if (round.plan.receives_first) MPI_Barrier(comm);
  maybe_pause(round.own, 4);
  for (int i = 0; i < round.plan.count; i++)
    if (round.plan.messages[i].from == round.self) start_send(&round, &round.plan.messages[i]);
  maybe_pause(round.own, 4);
  for (int i = early; i < round.receives; i++) start_receive(&round, i, 1);
  maybe_pause(round.own, 4);
  complete(&round);
  check(&round);
  worker->messages += round.receives;
}

/* A send to the next rank is cancelled while its receive may be coming. It arrives whole or not at all. */
static void race_cancel(struct Worker* worker) {
  const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
  const int ints = draw_length(&worker->common, ROUND_INTS / 4), first = draw(&worker->common, 1 << 30);
  struct Buffer out = make_filled(&worker->own, ints, first), in = make_buffer(&worker->own, ints);
  MPI_Request send, receive;
  MPI_Status status;
  (chance(&worker->own, 2) ? MPI_Isend : MPI_Issend)(out.data, out.count, out.type, next, TAGS, worker->comm, &send);
  const int receives_early = chance(&worker->own, 2);
  if (receives_early) MPI_Irecv(in.data, in.count, in.type, previous, TAGS, worker->comm, &receive);
  maybe_pause(&worker->own, 4);
  MPI_Cancel(&send);
  MPI_Wait(&send, &status);

  int withdrawn = cancelled(&status);
  MPI_Sendrecv_replace(&withdrawn, 1, MPI_INT, next, TAGS + 1, previous, TAGS + 1, worker->comm, MPI_STATUS_IGNORE);
  if (!receives_early) MPI_Irecv(in.data, in.count, in.type, previous, TAGS, worker->comm, &receive);
  if (withdrawn) MPI_Cancel(&receive);
  worker->cancels += withdrawn;
  MPI_Wait(&receive, &status);
  REQUIRE(cancelled(&status) == withdrawn);
  check_and_free(&in, withdrawn ? 0 : ints, first);
  check_and_free(&out, ints, first);
}

/* Passes on bytes of any length and alignment, where all else is whole ints. */
static void shift_bytes(struct Worker* worker) {
  const int size = draw_length(&worker->common, ROUND_INTS / 2), first = draw(&worker->common, 1 << 30);
  const int from = draw(&worker->common, 64), to = draw(&worker->own, 64), ints = size / 4 + 18;
  int* data = malloc(2 * sizeof(int) * ints);
  REQUIRE(data != NULL);
  char* received = (char*)erase(data, ints) + to;
  const char* sent = (char*)number(data + ints, ints, first) + from;
  MPI_Status status;
  MPI_Sendrecv(sent, size, MPI_BYTE, (rank + 1) % ranks, TAGS + 2, received, size + 1, MPI_BYTE,
               (rank + ranks - 1) % ranks, TAGS + 2, worker->comm, &status);
  REQUIRE(count_of(&status, MPI_BYTE) == size && memcmp(received, sent, size) == 0);
  memset(received, BLANK, size);
  REQUIRE(is_blank(data, ints));
  free(data);
}

/* Enough collectives for even a new communicator to set up shared memory. */
static void sum_often(MPI_Comm comm, int first) {
  int self, size;
  MPI_Comm_rank(comm, &self);
  MPI_Comm_size(comm, &size);
  for (int term = first; term < first + 20; term++) {
    int sum = term + self;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    REQUIRE(sum == size * term + size * (size - 1) / 2);
  }
}

/* The worker's own, or a new one. */
static MPI_Comm draw_communicator(struct Worker* worker) {
  MPI_Comm comm = worker->comm;
  MPI_Request request;
  MPI_Group group;
  switch (draw(&worker->common, 8)) {
    case 0:
      MPI_Comm_dup(worker->comm, &comm);
      break;
    case 1:
      MPI_Comm_idup(worker->comm, &comm, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      break;
    case 2:
      MPI_Comm_split(worker->comm, draw(&worker->own, 2), draw(&worker->own, ranks), &comm);
      break;
    case 3:
      MPI_Comm_group(worker->comm, &group);
      MPI_Comm_create(worker->comm, group, &comm);
      MPI_Group_free(&group);
      break;
    default:
      return comm;
  }
  worker->communicators++;
  return comm;
}

static void* work(void* argument) {
  struct Worker* worker = argument;
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Comm comm = draw_communicator(worker);
    if (chance(&worker->common, 16)) sum_often(comm, draw(&worker->common, 1000));
    exchange(worker, comm);
    if (comm != worker->comm) MPI_Comm_free(&comm);
    MPI_Barrier(worker->comm); /* or a wildcard could take what comes next */
    if (chance(&worker->common, 3)) race_cancel(worker);
    if (chance(&worker->common, 3)) shift_bytes(worker);
  }
  return NULL;
}

/* Returns how much of this rank is resident. */
static long report(const struct Worker* workers, double seconds) {
  long communicators = 0, counts[2] = {0}, all[2] = {0};
  long memory[] = {trimmed_resident_bytes(), steady_heap_bytes()}, most[2] = {0};
  for (const struct Worker* worker = workers; worker < workers + MOST_THREADS; worker++)
    counts[0] += worker->messages, counts[1] += worker->cancels, communicators += worker->communicators;
  MPI_Reduce(counts, all, 2, MPI_LONG, MPI_SUM, 0, WORLD);
  MPI_Reduce(memory, most, 2, MPI_LONG, MPI_MAX, 0, WORLD);
  if (rank != 0) return memory[0];
  printf("%7.1f s %10ld messages %8ld communicators %7ld cancelled %7ld KiB resident %7ld KiB of heap\n", seconds,
         all[0], communicators, all[1], most[0] >> 10, most[1] >> 10);
  fflush(stdout);
  return memory[0];
}

/* Prints the worst rank's figures. What grows by doubling, or outside the heap, is caught only by its size. */
static void judge(const struct Gauge* heap, long resident_growth) {
  enum { MOST_PERCENT_RISING = 60, MOST_GROWTH = 64 << 20 };
  if (periods_of(heap) < FEWEST_PERIODS) {
    if (rank == 0) printf("too short to judge memory: %ld of %d periods\n", periods_of(heap), FEWEST_PERIODS);
    return;
  }
  const struct Trend trend = trend_of(heap);
  long worst[] = {trend.percent_rising, trend.growth, resident_growth};
  MPI_Allreduce(MPI_IN_PLACE, worst, LENGTH(worst), MPI_LONG, MPI_MAX, WORLD);
  const int flat = worst[0] <= MOST_PERCENT_RISING && worst[1] <= MOST_GROWTH && worst[2] <= MOST_GROWTH;
  if (rank != 0) return;
  printf("%s: in the later half, the heap rose in %ld%% of periods, by %ld KiB, and resident memory by %ld KiB\n",
         flat ? "flat" : "GROWING", worst[0], worst[1] / 1024, worst[2] / 1024);
  fflush(stdout);
  REQUIRE(flat);
}

int main(int argc, char** argv) {
  use_one_arena();
  start_mpi(&argc, &argv);
  current_case = "the soak";
  Random common = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
  const double duration = argc > 2 ? strtod(argv[2], NULL) : 0.5;

  /* The last round's buffered sends may not have heard yet that they were received. */
  const int attached = 3 * MOST_THREADS * (ROUND_INTS * (int)sizeof(int) + MOST_MESSAGES * MPI_BSEND_OVERHEAD);
  MPI_Buffer_attach(blank(attached / (int)sizeof(int)), attached); /* written, so that it is resident from the start */
  struct Worker workers[MOST_THREADS] = {0};
  for (struct Worker* worker = workers; worker < workers + MOST_THREADS; worker++) {
    MPI_Comm_dup(WORLD, &worker->comm);
    worker->common = draw(&common, 1 << 30);
    worker->own = worker->common * 1000003 + rank;
  }

  struct Gauge heap = {0};
  long resident = 0, resident_midway = 0;
  const double began = MPI_Wtime();
  for (int tenths = 0, spells = 0; tenths < 10 || spells < MOST_THREADS; spells++) {
    const int threads = 1 + spells % MOST_THREADS;
    for (int i = 1; i < threads; i++) REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    work(&workers[0]);
    for (int i = 1; i < threads; i++) pthread_join(workers[i].thread, NULL);
    record(&heap, steady_heap_bytes());

    double seconds = MPI_Wtime() - began;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
    const int reached = seconds >= duration ? 10 : (int)(10 * seconds / duration);
    if (reached > tenths) resident = report(workers, seconds);
    if (tenths < 5) resident_midway = resident;
    tenths = reached;
  }
  judge(&heap, resident - resident_midway);

  for (int i = 0; i < MOST_THREADS; i++) MPI_Comm_free(&workers[i].comm);
  MPI_Finalize();
  free_allocations();
  return 0;
}
