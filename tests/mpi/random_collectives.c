/* Collectives drawn at random, against a serial answer: every call, form, root and layout, within a group and between
 * two. All ranks draw the same trials. */
#include "harness.h"

enum { MOST_RANKS = 16, TRIALS_PER_CALL = 40 };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* How a rank lays out its ints, which is its own affair: MPI_INT, every other int, or two ints to an element. */
enum Layout { PLAIN, SPACED, PAIRED, LAYOUTS };
static MPI_Datatype types[LAYOUTS];

static struct {
  MPI_Comm comm;
  int inter, me, locals, peers;
  int side; /* Of an intercommunicator: 0 or 1. */
  unsigned long long seed;
  enum Form form;
  int length, varied, in_place;
  int root_side, root_rank;
  int root; /* As this rank passes it. */
} trial;

static MPI_Request request;

static int finish_nonblocking(void) { return MPI_Wait(&request, MPI_STATUS_IGNORE); }

static int finish_persistent(void) {
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return MPI_Request_free(&request);
}

#define IN_ANY_FORM(Name, name, ...)                                            \
  (trial.form == BLOCKING ? MPI_##Name(__VA_ARGS__, trial.comm)                 \
   : trial.form == NONBLOCKING                                                  \
       ? (MPI_I##name(__VA_ARGS__, trial.comm, &request), finish_nonblocking()) \
       : (MPI_##Name##_init(__VA_ARGS__, trial.comm, MPI_INFO_NULL, &request), finish_persistent()))

/* A number that all ranks find alike. */
static int agreed(int one, int other, int bound) {
  unsigned long long state = trial.seed + 1000003ULL * (unsigned)one + 7919ULL * (unsigned)other;
  draw(&state, 2);
  return draw(&state, bound);
}

static int is_root(void) { return trial.side == trial.root_side && trial.me == trial.root_rank; }
static int talks_to_root(void) { return trial.root >= 0; }
static int other_side(void) { return trial.side ^ trial.inter; }

/* One side of a call: its blocks, in reverse order and with gaps if they may vary. */
struct Side {
  enum Layout layout;
  MPI_Datatype type, types[MOST_RANKS];
  int lengths[MOST_RANKS], starts[MOST_RANKS]; /* In ints of data. */
  int counts[MOST_RANKS], displacements[MOST_RANKS], byte_displacements[MOST_RANKS];
  int room, *data, *expected;
};

/* Memory from MPI_Alloc_mem, which lasts for one trial. */
static struct {
  int* blocks[4];
  int count;
} lendable;

/* Each rank has its own choice of memory. */
static int* blank_data(int n) {
  if (agreed(rank, 2, 3) == 0) return blank(n);
  REQUIRE(lendable.count < LENGTH(lendable.blocks));
  int** block = &lendable.blocks[lendable.count++];
  MPI_Alloc_mem(n * (MPI_Aint)sizeof(int), MPI_INFO_NULL, block);
  return erase(*block, n);
}

static struct Side side_of(int blocks, const int* lengths, enum Layout layout) {
  struct Side side = {.layout = layout, .type = types[layout]};
  const int per_element = layout == PAIRED ? 2 : 1, stride = layout == SPACED ? 2 : 1;
  int start = 0;
  for (int turn = 0; turn < blocks; turn++) {
    const int block = trial.varied ? blocks - 1 - turn : turn;
    side.lengths[block] = lengths[block];
    side.starts[block] = start;
    side.types[block] = side.type;
    side.counts[block] = lengths[block] / per_element;
    side.displacements[block] = start / per_element;
    side.byte_displacements[block] = start * stride * (int)sizeof(int);
    start += lengths[block] + (trial.varied ? 2 : 0);
  }
  side.room = start * stride + 2;
  side.data = blank_data(side.room);
  side.expected = blank(side.room);
  return side;
}

static enum Layout own_layout(int which) { return (enum Layout)agreed(rank, which, LAYOUTS); }

static int* place(const struct Side* side, int* memory, int block, int i) {
  return memory + (side->starts[block] + i) * (side->layout == SPACED ? 2 : 1);
}

static void write_block(const struct Side* side, int* memory, int block, int first) {
  int* at = place(side, memory, block, 0);
  const int stride = side->layout == SPACED ? 2 : 1;
  for (int i = 0; i < side->lengths[block]; i++) at[i * stride] = first + i;
}

static int is_as_expected(const struct Side* side) {
  return memcmp(side->data, side->expected, (size_t)side->room * sizeof(int)) == 0;
}

/* What one rank sends another. A receiver of ANYONE stands for a block that all get. */
enum { ANYONE = MOST_RANKS };

static int first_value(int from_side, int from, int to) { return ((from_side * 16 + from) * 17 + to) << 20; }

static int length_between(int from, int to) {
  if (!trial.varied) return trial.length;
  const int low = from < to ? from : to, high = from + to - low;
  const int chosen = trial.in_place ? agreed(low, high, 4) : agreed(from, to, 4);
  return chosen == 0 ? 0 : chosen == 1 ? trial.length : 2 * agreed(from + to, from * to, trial.length / 2 + 1);
}

/* Blocks for, or from, `blocks` peers that start at `first_peer`. */
static struct Side outgoing(int first_peer, int blocks) {
  int lengths[MOST_RANKS];
  for (int i = 0; i < blocks; i++) lengths[i] = length_between(trial.me, first_peer + i);
  struct Side side = side_of(blocks, lengths, own_layout(0));
  for (int i = 0; i < blocks; i++) write_block(&side, side.data, i, first_value(trial.side, trial.me, first_peer + i));
  return side;
}

static struct Side incoming(int first_peer, int blocks, int addressee) {
  int lengths[MOST_RANKS];
  for (int i = 0; i < blocks; i++) lengths[i] = length_between(first_peer + i, addressee);
  struct Side side = side_of(blocks, lengths, own_layout(1));
  for (int i = 0; i < blocks; i++)
    write_block(&side, side.expected, i, first_value(other_side(), first_peer + i, addressee));
  return side;
}

static void bcast(void) {
  struct Side side = is_root() ? outgoing(ANYONE, 1) : incoming(trial.root_rank, 1, ANYONE);
  IN_ANY_FORM(Bcast, bcast, side.data, side.counts[0], side.type, trial.root);
  REQUIRE(is_root() || !talks_to_root() || is_as_expected(&side));
}

static void gather(void) {
  const struct Side out = outgoing(ANYONE, 1), in = incoming(0, is_root() ? trial.peers : 0, ANYONE);
  const void* from = trial.in_place && is_root() ? MPI_IN_PLACE : out.data;
  if (from == MPI_IN_PLACE) write_block(&in, in.data, trial.me, first_value(0, trial.me, ANYONE));
  void* to = is_root() ? in.data : NULL;
  MPI_Datatype type = is_root() ? in.type : MPI_DATATYPE_NULL;
  if (trial.varied) {
    IN_ANY_FORM(Gatherv, gatherv, from, out.counts[0], out.type, to, in.counts, in.displacements, type, trial.root);
  } else {
    IN_ANY_FORM(Gather, gather, from, out.counts[0], out.type, to, in.counts[0], type, trial.root);
  }
  REQUIRE(is_as_expected(&in));
}

static void scatter(void) {
  const struct Side out = outgoing(0, is_root() ? trial.peers : 0), in = incoming(trial.root_rank, 1, trial.me);
  void* to = trial.in_place && is_root() ? MPI_IN_PLACE : in.data;
  const void* from = is_root() ? out.data : NULL;
  MPI_Datatype type = is_root() ? out.type : MPI_DATATYPE_NULL;
  if (trial.varied) {
    IN_ANY_FORM(Scatterv, scatterv, from, out.counts, out.displacements, type, to, in.counts[0], in.type, trial.root);
  } else {
    IN_ANY_FORM(Scatter, scatter, from, out.counts[0], type, to, in.counts[0], in.type, trial.root);
  }
  REQUIRE(to == MPI_IN_PLACE || !talks_to_root() ? is_blank(in.data, in.room) : is_as_expected(&in));
}

static void allgather(void) {
  const struct Side out = outgoing(ANYONE, 1), in = incoming(0, trial.peers, ANYONE);
  const void* from = trial.in_place ? MPI_IN_PLACE : out.data;
  if (trial.in_place) write_block(&in, in.data, trial.me, first_value(0, trial.me, ANYONE));
  if (trial.varied) {
    IN_ANY_FORM(Allgatherv, allgatherv, from, out.counts[0], out.type, in.data, in.counts, in.displacements, in.type);
  } else {
    IN_ANY_FORM(Allgather, allgather, from, out.counts[0], out.type, in.data, in.counts[0], in.type);
  }
  REQUIRE(is_as_expected(&in));
}

static void alltoall(void) {
  const struct Side out = outgoing(0, trial.peers), in = incoming(0, trial.peers, trial.me);
  const void* from = trial.in_place ? MPI_IN_PLACE : out.data;
  for (int to = 0; trial.in_place && to < trial.peers; to++)
    write_block(&in, in.data, to, first_value(0, trial.me, to));
  if (!trial.varied) {
    IN_ANY_FORM(Alltoall, alltoall, from, out.counts[0], out.type, in.data, in.counts[0], in.type);
  } else if (agreed(0, 0, 2) == 0) {
    IN_ANY_FORM(Alltoallv, alltoallv, from, out.counts, out.displacements, out.type, in.data, in.counts,
                in.displacements, in.type);
  } else {
    IN_ANY_FORM(Alltoallw, alltoallw, from, out.counts, out.byte_displacements, out.types, in.data, in.counts,
                in.byte_displacements, in.types);
  }
  REQUIRE(is_as_expected(&in));
}

/* Reductions take MPI_SUM, or an operation that is associative but tells every order apart: an int holds a map
 * x -> a x + b on 16-bit numbers, and maps are composed. */
static MPI_Op composition;

static int composed(int left, int right) {
  const unsigned a = (unsigned)left >> 16, b = left & 0xffff, c = (unsigned)right >> 16, d = right & 0xffff;
  return (int)(a * c << 16 | ((a * d + b) & 0xffff));
}

static void compose(void* in, void* inout, int* count, MPI_Datatype* type) {
  const int stride = *type == types[SPACED] ? 2 : 1, end = *type == MPI_INT ? *count : 2 * *count;
  for (int i = 0; i < end; i += stride) ((int*)inout)[i] = composed(((int*)in)[i], ((int*)inout)[i]);
}

static int operand(int side, int from, int i) { return ((2 * from + 3) << 16) + (side * 16 + from) * 1021 + i % 4093; }

struct Reduction {
  MPI_Op op;
  struct Side out, in;
  const void* from;
};

/* `length` operands here, and a result over the peers below `end` for `kept` of them from `first` on. */
static struct Reduction reduction(int length, int end, int first, int kept, int in_place) {
  const enum Layout layout = (enum Layout)agreed(1, 2, LAYOUTS);
  struct Reduction r = {.op = layout != SPACED && agreed(2, 1, 2) ? MPI_SUM : composition,
                        .out = side_of(1, &length, layout),
                        .in = side_of(1, in_place ? &length : &kept, layout)};
  const int stride = layout == SPACED ? 2 : 1;
  int* operands = in_place ? r.in.data : r.out.data;
  r.from = in_place ? MPI_IN_PLACE : operands;
  for (int i = 0; i < length; i++) operands[i * stride] = operand(trial.side, trial.me, i);
  for (int i = 0; end > 0 && i < kept; i++) {
    int result = operand(other_side(), 0, first + i);
    for (int from = 1; from < end; from++) {
      const int next = operand(other_side(), from, first + i);
      result = r.op == MPI_SUM ? result + next : composed(result, next);
    }
    r.in.expected[i * stride] = result;
  }
  if (in_place) r.in.room = kept * stride; /* What follows the result is undefined. */
  return r;
}

static void reduce(void) {
  const int n = trial.length;
  const struct Reduction r = reduction(n, trial.peers, 0, is_root() ? n : 0, trial.in_place && is_root());
  IN_ANY_FORM(Reduce, reduce, r.from, is_root() ? r.in.data : NULL, r.out.counts[0], r.out.type, r.op, trial.root);
  REQUIRE(is_as_expected(&r.in));
}

static void allreduce(void) {
  const struct Reduction r = reduction(trial.length, trial.peers, 0, trial.length, trial.in_place);
  IN_ANY_FORM(Allreduce, allreduce, r.from, r.in.data, r.out.counts[0], r.out.type, r.op);
  REQUIRE(is_as_expected(&r.in));
}

/* Both groups of an intercommunicator have to cut up the same number of operands. */
static void reduce_scatter(void) {
  const int block = 2 * (trial.length / 2 / trial.peers / trial.locals + 1) * (trial.inter ? trial.peers : 1);
  int lengths[MOST_RANKS], counts[MOST_RANKS], first = 0;
  for (int i = 0; i < trial.locals; i++) lengths[i] = block;
  for (int i = 1; trial.varied && i < trial.locals; i++) {
    const int moved = agreed(i, 0, 2) ? lengths[i - 1] : 2 * agreed(0, i, lengths[i - 1] / 2);
    lengths[i - 1] -= moved, lengths[i] += moved;
  }
  for (int i = 0; i < trial.me; i++) first += lengths[i];
  const struct Reduction r = reduction(block * trial.locals, trial.peers, first, lengths[trial.me], trial.in_place);
  for (int i = 0; i < trial.locals; i++) counts[i] = lengths[i] / (r.out.layout == PAIRED ? 2 : 1);
  if (trial.varied) {
    IN_ANY_FORM(Reduce_scatter, reduce_scatter, r.from, r.in.data, counts, r.out.type, r.op);
  } else {
    IN_ANY_FORM(Reduce_scatter_block, reduce_scatter_block, r.from, r.in.data, counts[0], r.out.type, r.op);
  }
  REQUIRE(is_as_expected(&r.in));
}

static void scan(void) {
  const struct Reduction r = reduction(trial.length, trial.me + 1, 0, trial.length, trial.in_place);
  IN_ANY_FORM(Scan, scan, r.from, r.in.data, r.out.counts[0], r.out.type, r.op);
  REQUIRE(is_as_expected(&r.in));
}

static void exscan(void) {
  const struct Reduction r = reduction(trial.length, trial.me, 0, trial.me > 0 ? trial.length : 0, trial.in_place);
  IN_ANY_FORM(Exscan, exscan, r.from, r.in.data, r.out.counts[0], r.out.type, r.op);
  REQUIRE(is_as_expected(&r.in));
}

static const struct Case CALLS[] = {
    CASE(bcast, 0),  CASE(gather, 0),    CASE(scatter, 0),        CASE(allgather, 0), CASE(alltoall, 0),
    CASE(reduce, 0), CASE(allreduce, 0), CASE(reduce_scatter, 0), CASE(scan, 0),      CASE(exscan, 0),
};
enum { CALLS_BETWEEN_GROUPS = LENGTH(CALLS) - 2 };

/* Mostly short, and now and then past every threshold, and round any ring of shared memory. */
static int draw_length(unsigned long long* state) {
  const int bounds[] = {1, 4, 4, 16, 16, 64, 300, 300, 3000, 3000, 20000, 400000 / ranks};
  return 2 * draw(state, bounds[draw(state, LENGTH(bounds))]);
}

static void run_trials(MPI_Comm comm, int side, int calls) {
  static char label[128];
  unsigned long long state = 20260102 + (unsigned)ranks;
  types[PLAIN] = MPI_INT;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &types[SPACED]);
  MPI_Type_contiguous(2, MPI_INT, &types[PAIRED]);
  MPI_Type_commit(&types[SPACED]);
  MPI_Type_commit(&types[PAIRED]);
  MPI_Op_create(compose, 0, &composition);
  trial.comm = comm, trial.side = side;
  MPI_Comm_test_inter(comm, &trial.inter);
  MPI_Comm_rank(comm, &trial.me);
  MPI_Comm_size(comm, &trial.locals);
  (trial.inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &trial.peers);

  for (int number = 0; number < calls * TRIALS_PER_CALL / (trial.inter ? 2 : 1); number++) {
    const struct Case* call = &CALLS[number % calls];
    trial.seed = state;
    trial.form = draw(&state, 2) ? BLOCKING : (enum Form)draw(&state, FORMS);
    trial.length = draw_length(&state);
    trial.varied = draw(&state, 2);
    trial.in_place = draw(&state, 3) == 0 && !trial.inter;
    trial.root_side = draw(&state, 2) & trial.inter;
    trial.root_rank = draw(&state, trial.root_side == side ? trial.locals : trial.peers);
    trial.root = !trial.inter || trial.root_side != side ? trial.root_rank : is_root() ? MPI_ROOT : MPI_PROC_NULL;
    snprintf(label, sizeof label, "trial %d (%s of %d ints, form %d, varied %d, in place %d, root %d)", number,
             call->name, trial.length, trial.form, trial.varied, trial.in_place, trial.root_rank);
    current_case = label;
    call->run();
    free_allocations();
    while (lendable.count > 0) MPI_Free_mem(lendable.blocks[--lendable.count]);
  }
  MPI_Op_free(&composition);
  MPI_Type_free(&types[SPACED]);
  MPI_Type_free(&types[PAIRED]);
}

/* The ranks are not those of the world, so that mixing the two up shows. */
static void within_a_group(void) {
  MPI_Comm reversed;
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  run_trials(reversed, 0, LENGTH(CALLS));
  MPI_Comm_free(&reversed);
}

static void between_groups(void) {
  if (ranks == 1) return;
  const int side = rank % 3 == 1;
  MPI_Comm group, inter;
  MPI_Comm_split(WORLD, side, rank, &group);
  MPI_Intercomm_create(group, 0, WORLD, !side, 0, &inter);
  run_trials(inter, side, CALLS_BETWEEN_GROUPS);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&group);
}

static const struct Case CASES[] = {CASE(within_a_group, ANY_RANKS), CASE(between_groups, ANY_RANKS)};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
