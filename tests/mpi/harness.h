/* What the MPI test programs share: checks, numbered buffers and the main routine.
 *
 * A program is a list of cases. A job runs, in order, those that ask for its number of ranks or for ANY_RANKS; names on
 * the command line narrow that down. Errors are fatal unless a case says otherwise. A case leaves no message behind,
 * and the last one of a job may call MPI_Finalize. */
#ifndef HARNESS_H
#define HARNESS_H

#include <malloc.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define REQUIRE(condition) require((condition), #condition, __LINE__)
#define REQUIRE_ERROR(error_class, call) REQUIRE(class_of(call) == (error_class))
#define CASE(function, ranks) \
  { #function, function, ranks }
#define RUN_CASES(cases) run_cases(argc, argv, cases, LENGTH(cases))
#define ANY_RANKS 0

/* Counts of ints on both sides of any eager limit; odd, so that fragments end unevenly. */
enum { SMALL = 5, MEDIUM = 3001, LARGE = 300007, BLANK = -1 };
#define FOR_EACH_SIZE(n) for (int n = SMALL; n; n = n == SMALL ? MEDIUM : n == MEDIUM ? LARGE : 0)

struct Case {
  const char* name;
  void (*run)(void);
  int ranks;
};

/* `peer` is the other rank of an even and odd pair. */
static int rank, ranks, peer;
static const char* current_case = "start-up";

static inline int finalized(void) {
  int flag;
  MPI_Finalized(&flag);
  return flag;
}

static inline void require(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "%s fails on rank %d of %d, at line %d: %s\n", current_case, rank, ranks, line, what);
  if (!finalized()) MPI_Abort(WORLD, 1);
  exit(1);
}

static void** newest_block;

/* The memory lasts until the case ends. For the main thread only. */
static inline void* allocate(size_t bytes) {
  void** block = malloc(2 * sizeof *block + bytes);
  REQUIRE(block != NULL);
  *block = newest_block, newest_block = block;
  return block + 2;
}

static inline void free_allocations(void) {
  while (newest_block != NULL) {
    void** block = newest_block;
    newest_block = *block;
    free(block);
  }
}

static inline int* number(int* data, int n, int first) {
  for (int i = 0; i < n; i++) data[i] = first + i;
  return data;
}

static inline int* erase(int* data, int n) { return memset(data, BLANK, (size_t)n * sizeof *data); }
static inline int* numbered(int n, int first) { return number(allocate((size_t)n * sizeof(int)), n, first); }
static inline int* blank(int n) { return erase(allocate((size_t)n * sizeof(int)), n); }

static inline int is_numbered(const int* data, int n, int first) {
  for (int i = 0; i < n; i++)
    if (data[i] != first + i) return 0;
  return 1;
}

static inline int is_blank(const int* data, int n) {
  for (int i = 0; i < n; i++)
    if (data[i] != BLANK) return 0;
  return 1;
}

static inline MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

/* n ints, `stride` ints apart. */
static inline MPI_Datatype strided(int n, int stride) {
  MPI_Datatype type;
  MPI_Type_vector(n, 1, stride, MPI_INT, &type);
  return committed(type);
}

static inline int count_of(const MPI_Status* status, MPI_Datatype type) {
  int count;
  MPI_Get_count(status, type, &count);
  return count;
}

static inline int is_empty(const MPI_Status* status, int source) {
  return status->MPI_SOURCE == source && status->MPI_TAG == MPI_ANY_TAG && count_of(status, MPI_INT) == 0;
}

static inline int cancelled(const MPI_Status* status) {
  int flag;
  MPI_Test_cancelled(status, &flag);
  return flag;
}

static inline int class_of(int code) {
  int error_class;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static inline void handle_errors_with(MPI_Errhandler handler) {
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

static inline void return_errors(void) { handle_errors_with(MPI_ERRORS_RETURN); }

/* A number below `bound`, from a sequence that depends only on the first value of `state`. */
static inline int draw(unsigned long long* state, int bound) {
  *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (int)((*state >> 33) % (unsigned)bound);
}

static inline long resident_bytes(void) {
  long pages = 0;
  FILE* sizes = fopen("/proc/self/statm", "r");
  REQUIRE(sizes != NULL && fscanf(sizes, "%*s %ld", &pages) == 1);
  fclose(sizes);
  return pages * sysconf(_SC_PAGESIZE);
}

static inline long heap_bytes(void) {
  const struct mallinfo2 heap = mallinfo2();
  return (long)(heap.uordblks + heap.hblkhd);
}

/* Makes the troublesome order of events likely; no check depends on the time. */
static inline void linger(void) { nanosleep(&(struct timespec){0, 50000000}, NULL); }

static inline int is_chosen(const struct Case* c, int argc, char** argv) {
  int named = argc == 1;
  for (int i = 1; i < argc; i++) named |= strcmp(argv[i], c->name) == 0;
  return named && (c->ranks == ranks || c->ranks == ANY_RANKS);
}

/* JOB_SIZES comes from weft_mpi_test. */
static inline int some_job_runs(const struct Case* c) {
  const int sizes[] = {ANY_RANKS, JOB_SIZES};
  for (int i = 0; i < LENGTH(sizes); i++)
    if (sizes[i] == c->ranks) return 1;
  return 0;
}

static inline void start_mpi(int* argc, char*** argv) {
  int provided;
  MPI_Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  peer = rank ^ 1;
}

static inline int run_cases(int argc, char** argv, const struct Case* cases, int count) {
  int cases_run = 0;
  start_mpi(&argc, &argv);
  for (const struct Case* c = cases; c < cases + count; c++) {
    current_case = c->name;
    REQUIRE(some_job_runs(c));
    if (!is_chosen(c, argc, argv)) continue;
    REQUIRE(!finalized());
    c->run();
    cases_run++;
    if (!finalized()) {
      handle_errors_with(MPI_ERRORS_ARE_FATAL);
      MPI_Barrier(WORLD);
    }
    free_allocations();
  }
  current_case = "the job";
  REQUIRE(cases_run > 0);
  if (!finalized()) MPI_Finalize();
  return 0;
}

#endif
