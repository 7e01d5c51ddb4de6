/* Messages beyond 4 GiB, in a few MiB of memory: all but the two ends of a buffer is the same pages again and again. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "harness.h"

/* In ints. PERIOD does not divide 2^32 bytes, so an offset that loses its high bits finds other numbers. The last END
 * lies across the 4 GiB mark. */
enum { PERIOD = 17 << 14, END = 4 * PERIOD, REPEATS = ((1 << 30) - END) / PERIOD };
enum { TOTAL = END + REPEATS * PERIOD + END, BLOCK = 1 << 16 };

static int* data;

static void map_buffer(void) {
  const size_t period_bytes = PERIOD * sizeof(int);
  const int access = PROT_READ | PROT_WRITE;
  const int pages = memfd_create("repeated", 0);
  data = mmap(NULL, TOTAL * sizeof(int), access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(data != MAP_FAILED && ftruncate(pages, (off_t)period_bytes) == 0);
  for (int* at = data + END; at < data + TOTAL - END; at += PERIOD)
    REQUIRE(mmap(at, period_bytes, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, pages, 0) == at);
  close(pages);
}

static int is_numbered_but_for_gaps(int first, int n, int gap) {
  for (int i = first; i < first + n; i++)
    if (data[i] != (i % BLOCK < BLOCK - gap ? i : BLANK)) return 0;
  return 1;
}

/* The last `gap` ints of each BLOCK are not part of `type`. */
static void transfer(int count, MPI_Datatype type, int gap) {
  const int firsts[] = {0, END, TOTAL - END}, lengths[] = {END, PERIOD, END};
  if (data == NULL) map_buffer();
  for (int i = 0; i < LENGTH(firsts); i++)
    rank == 0 ? number(data + firsts[i], lengths[i], firsts[i]) : erase(data + firsts[i], lengths[i]);
  if (rank == 0) {
    MPI_Send(data, count, type, 1, 0, WORLD);
    return;
  }
  MPI_Status status;
  MPI_Count bytes;
  MPI_Recv(data, count, type, 0, 0, WORLD, &status);
  MPI_Get_count_c(&status, MPI_BYTE, &bytes);
  REQUIRE(bytes > 1LL << 32 && count_of(&status, type) == count);
  REQUIRE(is_numbered_but_for_gaps(0, END, gap) && is_numbered(data + END, PERIOD, END));
  REQUIRE(is_numbered_but_for_gaps(TOTAL - END, TOTAL / BLOCK * BLOCK - (TOTAL - END), gap));
  REQUIRE(gap > 0 || data[TOTAL - 1] == TOTAL - 1);
}

static void contiguous(void) { transfer(TOTAL, MPI_INT, 0); }

static void with_gaps(void) {
  enum { GAP = 3 };
  MPI_Datatype type;
  MPI_Type_vector(TOTAL / BLOCK, BLOCK - GAP, BLOCK, MPI_INT, &type);
  transfer(1, committed(type), GAP);
  MPI_Type_free(&type);
}

static const struct Case cases[] = {CASE(contiguous, 2), CASE(with_gaps, 2)};

int main(int argc, char** argv) { return RUN_CASES(cases); }
