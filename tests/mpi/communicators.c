/* Making communicators: who is in them, in what order, and that their messages keep apart. */
#include <pthread.h>

#include "harness.h"

static int rank_in(MPI_Comm comm) {
  int value;
  MPI_Comm_rank(comm, &value);
  return value;
}

static int is_inter(MPI_Comm comm) {
  int flag;
  MPI_Comm_test_inter(comm, &flag);
  return flag;
}

static int likeness(MPI_Comm first, MPI_Comm second) {
  int result;
  MPI_Comm_compare(first, second, &result);
  return result;
}

/* Whether the peers are `count` world ranks `step` apart, both by the group and by what they send. */
static int has_peers(MPI_Comm comm, int count, int first, int step) {
  MPI_Group group, world;
  int size, *listed = blank(ranks), *heard = blank(ranks), same = 1;
  (is_inter(comm) ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_size(group, &size);
  MPI_Group_translate_ranks(group, size, numbered(size, 0), world, listed);
  MPI_Allgather(&rank, 1, MPI_INT, heard, 1, MPI_INT, comm);
  for (int i = 0; i < size; i++) same &= listed[i] == first + i * step && heard[i] == listed[i];
  MPI_Group_free(&group);
  MPI_Group_free(&world);
  return same && size == count;
}

static MPI_Group world_range(int first, int last, int step) {
  MPI_Group world, group;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_range_incl(world, 1, (int[][3]){{first, last, step}}, &group);
  MPI_Group_free(&world);
  return group;
}

static int with_parity(int parity) { return (ranks + 1 - parity) / 2; }

static MPI_Comm evens_and_odds(void) {
  MPI_Comm half, inter;
  MPI_Comm_split(WORLD, rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, rank < 2 ? WORLD : MPI_COMM_NULL, peer % 2, 7, &inter);
  MPI_Comm_free(&half);
  return inter;
}

/* Sends on each in one order and receives in the other, which goes wrong if two share a context. Frees them. */
static void require_apart(MPI_Comm* comms, int count) {
  MPI_Request* sends = allocate(count * sizeof(MPI_Request));
  const int* values = numbered(count, 0);
  for (int i = 0; i < count; i++)
    MPI_Isend(&values[i], 1, MPI_INT, (rank_in(comms[i]) + 1) % ranks, 0, comms[i], &sends[i]);
  for (int i = count - 1, value; i >= 0; i--) {
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
    REQUIRE(value == i);
  }
  MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
  for (int i = 0; i < count; i++) MPI_Comm_free(&comms[i]);
}

/* Wide enough to use up the world's first ids. */
static void many_children(void) {
  enum { COUNT = 10000 };
  MPI_Comm* comms = allocate(COUNT * sizeof(MPI_Comm));
  for (int i = 0; i < COUNT; i++) MPI_Comm_dup(WORLD, &comms[i]);
  require_apart(comms, COUNT);
}

static void random_family(void) {
  enum { COUNT = 200 };
  MPI_Comm comms[COUNT];
  MPI_Request request;
  unsigned long long state = 1;
  MPI_Group all = world_range(ranks - 1, 0, -1);
  for (int i = 0; i < COUNT; i++) {
    const MPI_Comm parent = i == 0 ? WORLD : comms[i - 1 - draw(&state, i < 4 ? i : 4)];
    const int way = draw(&state, 5);
    if (way == 0) MPI_Comm_dup(parent, &comms[i]);
    if (way == 1) MPI_Comm_idup(parent, &comms[i], &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (way == 2) MPI_Comm_split(parent, 3, (rank + i) % ranks, &comms[i]);
    if (way == 3) MPI_Comm_create(parent, all, &comms[i]);
    if (way == 4) MPI_Comm_create_group(parent, all, 0, &comms[i]);
  }
  MPI_Group_free(&all);
  require_apart(comms, COUNT);
}

/* A grandchild has no ids to spare, so its nonblocking duplicates communicate. */
static MPI_Comm grandchild_of(MPI_Comm comm) {
  MPI_Comm child, grandchild;
  MPI_Comm_dup(comm, &child);
  MPI_Comm_dup(child, &grandchild);
  MPI_Comm_free(&child);
  return grandchild;
}

static void overlapping_duplicates(void) {
  enum { EACH = 5 };
  MPI_Comm parents[] = {grandchild_of(WORLD), grandchild_of(WORLD)}, comms[2 * EACH + 1];
  MPI_Request requests[2 * EACH];
  for (int i = 0; i < 2 * EACH; i++) {
    const int which = (i + rank) % 2, slot = i / 2 * 2 + which;
    MPI_Comm_idup(parents[which], &comms[slot], &requests[slot]);
  }
  MPI_Comm_dup(parents[0], &comms[2 * EACH]);
  MPI_Comm_free(&parents[0]);
  MPI_Comm_free(&parents[1]);
  MPI_Waitall(2 * EACH, requests, MPI_STATUSES_IGNORE);
  require_apart(comms, LENGTH(comms));
}

/* So many that MPI_Waitany watches the requests, rather than looking through them. */
static void duplicates_awaited_singly(void) {
  enum { COUNT = 100 };
  MPI_Comm parent = grandchild_of(WORLD), comms[COUNT];
  MPI_Request requests[COUNT];
  if (rank == 0) linger();
  for (int i = 0; i < COUNT; i++) MPI_Comm_idup(parent, &comms[i], &requests[i]);
  for (int i = 0, index; i < COUNT; i++) MPI_Waitany(COUNT, requests, &index, MPI_STATUS_IGNORE);
  MPI_Comm_free(&parent);
  require_apart(comms, COUNT);
}

enum { THREADS = 3, GENERATIONS = 12 };

static void* make_generations(void* line) {
  MPI_Comm* comms = line;
  for (int i = 1; i < GENERATIONS; i++) MPI_Comm_dup(comms[i - 1], &comms[i]);
  return NULL;
}

static void threads_at_once(void) {
  MPI_Comm comms[THREADS * GENERATIONS];
  pthread_t threads[THREADS];
  for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &comms[t * GENERATIONS]);
  for (int t = 0; t < THREADS; t++)
    pthread_create(&threads[t], NULL, make_generations, &comms[(t + rank) % THREADS * GENERATIONS]);
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
  require_apart(comms, LENGTH(comms));
}

static void splits(void) {
  MPI_Comm comm;
  const int count = with_parity(rank % 2);
  MPI_Comm_split(WORLD, rank % 2, -rank, &comm);
  REQUIRE(has_peers(comm, count, rank % 2 + 2 * (count - 1), -2));
  MPI_Comm_free(&comm);

  MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 1, 0, &comm);
  REQUIRE(rank == 0 ? comm == MPI_COMM_NULL : has_peers(comm, ranks - 1, 1, 1));
  if (rank != 0) MPI_Comm_disconnect(&comm);

  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &comm);
  REQUIRE(likeness(comm, WORLD) == (ranks == 1 ? MPI_CONGRUENT : MPI_SIMILAR));
  MPI_Comm_free(&comm);
  MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, MPI_INFO_NULL, &comm);
  REQUIRE(comm == MPI_COMM_NULL);
}

static void from_groups(void) {
  MPI_Group mine = world_range(rank % 2, ranks - 1, 2), theirs = world_range(peer % 2, ranks - 1, 2);
  MPI_Comm comms[4];
  MPI_Comm_create(WORLD, mine, &comms[0]);
  MPI_Comm_create_group(WORLD, mine, 0, &comms[1]);
  MPI_Comm_create_from_group(mine, "half", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[2]);
  MPI_Intercomm_create_from_groups(mine, 1, theirs, 1, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[3]);
  for (int i = 0; i < 4; i++) {
    const int parity = (i == 3 ? peer : rank) % 2;
    REQUIRE(has_peers(comms[i], with_parity(parity), parity, 2));
    MPI_Comm_free(&comms[i]);
  }
  MPI_Intercomm_create_from_groups(mine, 0, MPI_GROUP_EMPTY, 0, "none", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[0]);
  REQUIRE(comms[0] == MPI_COMM_NULL);
  MPI_Group_free(&mine);
  MPI_Group_free(&theirs);
}

static int code_without_communicator;
static void note_code(MPI_Comm* comm, int* code, ...) {
  code_without_communicator = *comm == MPI_COMM_NULL ? *code : 0;
}

static void errors_from_groups_go_to_the_given_handler(void) {
  MPI_Group self = world_range(rank, rank, 1);
  MPI_Errhandler noting;
  MPI_Comm comm;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_create_errhandler(note_code, &noting);
  REQUIRE(MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm) == MPI_ERR_GROUP);
  REQUIRE(MPI_Intercomm_create_from_groups(self, 1, self, 0, "", MPI_INFO_NULL, noting, &comm) == MPI_ERR_RANK);
  REQUIRE(code_without_communicator == MPI_ERR_RANK);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  REQUIRE(MPI_Comm_create_from_group(self, "", MPI_INFO_NULL, MPI_ERRHANDLER_NULL, &comm) != MPI_SUCCESS);
  MPI_Errhandler_free(&noting);
  MPI_Group_free(&self);
}

static void intercommunicators(void) {
  MPI_Comm inter = evens_and_odds(), grandchild = grandchild_of(inter), comm;
  MPI_Request request;
  const int other = peer % 2;
  MPI_Comm_idup(grandchild, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(has_peers(comm, with_parity(other), other, 2) && likeness(comm, inter) == MPI_CONGRUENT);
  MPI_Comm_free(&comm);

  MPI_Comm_split(grandchild, rank / 2, 0, &comm);
  REQUIRE(peer < ranks ? has_peers(comm, 1, peer, 1) : comm == MPI_COMM_NULL);
  if (peer < ranks) MPI_Comm_free(&comm);

  MPI_Group two = world_range(rank % 2 + 2, rank % 2, -2);
  MPI_Comm_create(inter, two, &comm);
  REQUIRE(rank < 4 ? has_peers(comm, 2, other + 2, -2) : comm == MPI_COMM_NULL);
  if (rank < 4) MPI_Comm_free(&comm);
  MPI_Group_free(&two);

  for (int evens_high = 0; evens_high < 2; evens_high++) {
    const int high = evens_high && rank % 2 == 0, last = rank % 2 != evens_high;
    MPI_Intercomm_merge(inter, high, &comm);
    REQUIRE(rank_in(comm) == rank / 2 + (last ? with_parity(other) : 0) && likeness(comm, WORLD) == MPI_SIMILAR);
    require_apart(&comm, 1);
  }
  MPI_Comm_free(&grandchild);
  MPI_Comm_free(&inter);
}

static void leaders_pass_a_wildcard_by(void) {
  MPI_Request request;
  int value = BLANK;
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
  MPI_Comm inter = evens_and_odds();
  MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(value == rank);
  MPI_Comm_free(&inter);
}

static int asserts_no_any_tag(MPI_Comm comm) {
  MPI_Info info;
  char value[8];
  int flag, length = sizeof value;
  MPI_Comm_get_info(comm, &info);
  MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, value, &flag);
  MPI_Info_free(&info);
  return flag && strcmp(value, "true") == 0;
}

static void what_a_duplicate_inherits(void) {
  MPI_Comm hinted, copy;
  MPI_Info info;
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  return_errors();
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
  MPI_Comm_dup_with_info(WORLD, info, &hinted);
  MPI_Info_free(&info);
  MPI_Comm_set_name(hinted, " mine  ");
  MPI_Comm_dup(hinted, &copy);
  MPI_Comm_get_name(hinted, name, &length);
  REQUIRE(strcmp(name, " mine") == 0 && length == 5 && asserts_no_any_tag(hinted));
  MPI_Comm_get_name(copy, name, &length);
  REQUIRE(length == 0 && !asserts_no_any_tag(copy));
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_remote_size(copy, &length));
  MPI_Comm_free(&hinted);
  MPI_Comm_free(&copy);
}

static void null_handles_have_names(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
  REQUIRE(strcmp(name, "MPI_COMM_NULL") == 0 && length == (int)strlen(name));
  MPI_Type_get_name(MPI_DATATYPE_NULL, name, &length);
  REQUIRE(strcmp(name, "MPI_DATATYPE_NULL") == 0 && length == (int)strlen(name));
}

static void mistakes(void) {
  MPI_Comm comm = WORLD, stale;
  MPI_Group all = world_range(0, ranks - 1, 1);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_free(&comm));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Comm_split(WORLD, -5, 0, &comm));
  REQUIRE_ERROR(MPI_ERR_GROUP, MPI_Comm_create(MPI_COMM_SELF, all, &comm));
  REQUIRE_ERROR(MPI_ERR_RANK, MPI_Intercomm_create(WORLD, ranks, WORLD, 0, 0, &comm));
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Intercomm_create(WORLD, 0, WORLD, 0, 0, &comm));
  MPI_Comm_dup(WORLD, &comm);
  stale = comm;
  MPI_Comm_free(&comm);
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Barrier(stale));
  MPI_Group_free(&all);
}

int main(int argc, char** argv) {
  const struct Case cases[] = {
      CASE(many_children, ANY_RANKS),
      CASE(random_family, ANY_RANKS),
      CASE(overlapping_duplicates, ANY_RANKS),
      CASE(duplicates_awaited_singly, ANY_RANKS),
      CASE(threads_at_once, ANY_RANKS),
      CASE(splits, ANY_RANKS),
      CASE(from_groups, 5),
      CASE(errors_from_groups_go_to_the_given_handler, ANY_RANKS),
      CASE(intercommunicators, 5),
      CASE(leaders_pass_a_wildcard_by, 5),
      CASE(what_a_duplicate_inherits, 1),
      CASE(null_handles_have_names, 1),
      CASE(mistakes, 5),
  };
  return RUN_CASES(cases);
}
