/* When a communicator has shared memory for its collectives, and how much there is of it. */
#include <sys/resource.h>

#include "harness.h"

/* What fits in the default coll_sm_memory_limit. */
enum { MOST_BOARDS = 62 };

static int mappings_of(const char* label) {
  char line[512];
  int count = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  REQUIRE(maps != NULL);
  while (fgets(line, sizeof line, maps) != NULL) count += strstr(line, label) != NULL;
  fclose(maps);
  return count;
}

static int boards(void) { return mappings_of("weft-coll"); }

/* Whether the job has asked for a network or for protection. */
static int must_use_messages(void) {
  const char *btl = getenv("WEFT_MCA_btl"), *pml = getenv("WEFT_MCA_pml");
  return (btl != NULL && strstr(btl, "sm") == NULL) || (pml != NULL && strcmp(pml, "dr") == 0);
}

static void count_members(MPI_Comm comm, int times) {
  int members;
  MPI_Comm_size(comm, &members);
  for (int i = 0; i < times; i++) {
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    REQUIRE(sum == members);
  }
}

static void memory_comes_with_use_and_goes_with_the_communicator(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  count_members(comm, 5);
  REQUIRE(boards() == 0);
  count_members(comm, 20);
  REQUIRE(boards() == !must_use_messages());
  MPI_Comm_free(&comm);
  REQUIRE(boards() == 0);
}

/* Rank 0 is in none of the pairs, so it has memory to spare when the others have none. */
static void all_members_fall_back_when_one_is_at_the_limit(void) {
  MPI_Comm pairs[MOST_BOARDS + 2], parent, all;
  MPI_Comm_split(WORLD, rank > 0, 0, &parent);
  MPI_Comm_dup(WORLD, &all);
  for (int i = 0; i < LENGTH(pairs); i++) {
    MPI_Comm_dup(parent, &pairs[i]);
    count_members(pairs[i], 20);
  }
  count_members(all, 20);
  REQUIRE(boards() == (rank == 0 || must_use_messages() ? 0 : MOST_BOARDS));

  for (int i = 0; i < LENGTH(pairs); i++) MPI_Comm_free(&pairs[i]);
  if (!must_use_messages()) count_members(all, 1100);
  REQUIRE(boards() == !must_use_messages());
  MPI_Comm_free(&all);
  MPI_Comm_free(&parent);
}

static rlim_t address_space_in_use(void) {
  unsigned long pages = 0;
  FILE* statm = fopen("/proc/self/statm", "r");
  REQUIRE(statm != NULL && fscanf(statm, "%lu", &pages) == 1);
  fclose(statm);
  return pages * (rlim_t)sysconf(_SC_PAGESIZE);
}

/* The root has room for the blocks, and none for the arenas that they lie in. */
static void allocated_memory_is_read_with_little_address_space(void) {
  if (must_use_messages()) return;
  struct rlimit limit;
  int *mine, *all = blank(LARGE * ranks);
  count_members(WORLD, 20);
  MPI_Alloc_mem((LARGE + 1) * sizeof(int), MPI_INFO_NULL, &mine);
  getrlimit(RLIMIT_AS, &limit);
  if (rank == 0)
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){address_space_in_use() + (100 << 20), limit.rlim_max}) == 0);
  MPI_Gather(number(mine + 1, LARGE, rank * LARGE), LARGE, MPI_INT, all, LARGE, MPI_INT, 0, WORLD);
  setrlimit(RLIMIT_AS, &limit);
  REQUIRE(rank != 0 || (is_numbered(all, LARGE * ranks, 0) && mappings_of("weft-heap") == 1));
  MPI_Allgather(mine + 1, LARGE, MPI_INT, all, LARGE, MPI_INT, WORLD);
  REQUIRE(is_numbered(all, LARGE * ranks, 0) && mappings_of("weft-heap") == (rank == 0 ? 1 : ranks));
  MPI_Free_mem(mine);
}

static const struct Case CASES[] = {
    CASE(memory_comes_with_use_and_goes_with_the_communicator, 3),
    CASE(all_members_fall_back_when_one_is_at_the_limit, 3),
    CASE(allocated_memory_is_read_with_little_address_space, 3),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
