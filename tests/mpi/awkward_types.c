/* Datatypes whose bounds or elements are easy to get wrong. */
#include <stddef.h>

#include "harness.h"

static int has_bounds(MPI_Datatype type, MPI_Aint lb_ints, MPI_Aint extent_ints) {
  MPI_Aint lb, extent;
  MPI_Type_get_extent(type, &lb, &extent);
  return lb == lb_ints * (MPI_Aint)sizeof(int) && extent == extent_ints * (MPI_Aint)sizeof(int);
}

/* A negative stride walks backwards, on either side, even where the bytes it covers are contiguous. */
static void negative_stride(void) {
  FOR_EACH_SIZE(n) {
    int *out = numbered(n, peer), *in = blank(2 * n);
    MPI_Datatype backwards = strided(n, -1), sparse = strided(n, -2);
    REQUIRE(has_bounds(backwards, 1 - n, n) && has_bounds(sparse, 2 - 2 * n, 2 * n - 1));
    MPI_Sendrecv(out + n - 1, 1, backwards, peer, 0, in, n, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) REQUIRE(in[i] == rank + n - 1 - i);
    erase(in, n);
    MPI_Sendrecv(out, n, MPI_INT, peer, 0, in + 2 * n - 2, 1, sparse, peer, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * n; i++) REQUIRE(in[i] == (i % 2 ? BLANK : rank + n - 1 - i / 2));
    MPI_Type_free(&backwards);
    MPI_Type_free(&sparse);
  }
}

/* Blocks of length zero add neither data nor bounds, and a type made only of them counts as zero. */
static void empty_blocks(void) {
  const int lengths[] = {0, 2, 0, 1, 0}, offsets[] = {-50, 1, 40, 5, 90}, expected[] = {1, 2, 5, 6, 7, 10};
  int *out = numbered(12, 0), *in = blank(6), size;
  MPI_Datatype mixed, empty;
  MPI_Status status;
  MPI_Type_indexed(5, lengths, offsets, MPI_INT, &mixed);
  MPI_Type_indexed(1, lengths, offsets, MPI_INT, &empty);
  MPI_Type_commit(&mixed);
  MPI_Type_commit(&empty);
  MPI_Type_size(empty, &size);
  REQUIRE(size == 0 && has_bounds(mixed, 1, 5));
  MPI_Sendrecv(out, 3, empty, peer, 0, in, 3, empty, peer, 0, WORLD, &status);
  REQUIRE(count_of(&status, empty) == 0 && is_blank(in, 6));
  MPI_Sendrecv(out, 2, mixed, peer, 0, in, 6, MPI_INT, peer, 0, WORLD, &status);
  REQUIRE(memcmp(in, expected, sizeof expected) == 0);
  MPI_Type_free(&mixed);
  MPI_Type_free(&empty);
}

/* A darray that is cyclic one way and blocked the other picks its process's cells and spans the whole array. */
static void darray(void) {
  enum { ROWS = 7, COLUMNS = 9, CELLS = ROWS * COLUMNS };
  const int sizes[] = {ROWS, COLUMNS}, ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
  const int blocks[] = {2, MPI_DISTRIBUTE_DFLT_DARG}, grid[] = {2, 2};
  for (int c_order = 0; c_order < 2; c_order++)
    for (int owner = 0; owner < 4; owner++) {
      int *in = blank(CELLS), taken = 0;
      MPI_Datatype type;
      MPI_Status status;
      MPI_Type_create_darray(4, owner, 2, sizes, ways, blocks, grid, c_order ? MPI_ORDER_C : MPI_ORDER_FORTRAN, MPI_INT,
                             &type);
      MPI_Type_commit(&type);
      MPI_Sendrecv(numbered(CELLS, 0), 1, type, 0, 0, in, CELLS, MPI_INT, 0, 0, WORLD, &status);
      for (int cell = 0; cell < CELLS; cell++) {
        const int row = c_order ? cell / COLUMNS : cell % ROWS, column = c_order ? cell % COLUMNS : cell / ROWS;
        if (row / 2 % 2 * 2 + column / 5 == owner) REQUIRE(in[taken++] == cell);
      }
      REQUIRE(count_of(&status, MPI_INT) == taken && has_bounds(type, 0, CELLS));
      MPI_Type_free(&type);
    }
}

/* MPI_DOUBLE_INT acts as the struct of a double and an int: padded in memory, and two elements long. */
static void pair_types(void) {
  struct Pair {
    double value;
    int index;
  }* out = allocate(MEDIUM * sizeof *out), *in = allocate(MEDIUM * sizeof *in);
  int elements;
  MPI_Status status;
  for (int i = 0; i < MEDIUM; i++) out[i] = (struct Pair){rank * (i % 3 - 1), 2 * i + rank};
  MPI_Allreduce(out, in, MEDIUM, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
  for (int i = 0; i < MEDIUM; i++) REQUIRE(in[i].value == (i % 3 == 2) && in[i].index == 2 * i + (i % 3 == 2));
  MPI_Sendrecv(out, MEDIUM, MPI_DOUBLE_INT, peer, 0, in, MEDIUM, MPI_DOUBLE_INT, peer, 0, WORLD, &status);
  for (int i = 0; i < MEDIUM; i++) REQUIRE(in[i].value == peer * (i % 3 - 1) && in[i].index == 2 * i + peer);
  MPI_Get_elements(&status, MPI_DOUBLE_INT, &elements);
  REQUIRE(count_of(&status, MPI_DOUBLE_INT) == MEDIUM);
  REQUIRE(elements == 2 * MEDIUM);
}

/* A message may end inside a struct: the rest is untouched, Get_elements counts, Get_count is undefined. */
static void partial_elements(void) {
  struct Record {
    int id;
    double x[2];
  } out[3] = {{1, {2, 3}}, {4, {5, 6}}, {7, {8, 9}}}, in[4] = {{0}};
  const MPI_Aint fields[] = {offsetof(struct Record, id), offsetof(struct Record, x)}, last = 2 * sizeof out[0];
  MPI_Datatype record, prefix;
  MPI_Status status;
  int elements;
  MPI_Type_create_struct(2, (int[]){1, 2}, fields, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &record);
  MPI_Type_create_struct(3, (int[]){2, 1, 1}, (MPI_Aint[]){0, last + fields[0], last + fields[1]},
                         (MPI_Datatype[]){record, MPI_INT, MPI_DOUBLE}, &prefix);
  MPI_Type_commit(&record);
  MPI_Type_commit(&prefix);
  MPI_Sendrecv(out, 1, prefix, peer, 0, in, 4, record, peer, 0, WORLD, &status);
  MPI_Get_elements(&status, record, &elements);
  REQUIRE(elements == 8 && count_of(&status, record) == MPI_UNDEFINED);
  REQUIRE(in[1].x[1] == 6 && in[2].id == 7 && in[2].x[0] == 8 && in[2].x[1] == 0 && in[3].id == 0);
  MPI_Type_free(&record);
  MPI_Type_free(&prefix);
}

/* Such runs go in pieces of their own size, whether the receive is posted first or last. */
static void columns_of_a_power_of_two(void) {
  enum { ROWS = 1203, STRIDE = 256 };
  MPI_Datatype column = strided(ROWS, STRIDE);
  for (int posted_first = 0; posted_first < 2; posted_first++) {
    int* in = blank(ROWS);
    MPI_Request requests[2];
    if (posted_first) MPI_Irecv(in, ROWS, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
    MPI_Isend(numbered(ROWS * STRIDE, rank), 1, column, peer, 0, WORLD, &requests[1]);
    MPI_Barrier(WORLD);
    if (!posted_first) MPI_Irecv(in, ROWS, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < ROWS; i++) REQUIRE(in[i] == peer + i * STRIDE);
  }
  MPI_Type_free(&column);
}

static const struct Case CASES[] = {
    CASE(columns_of_a_power_of_two, 2),
    CASE(negative_stride, 2),
    CASE(empty_blocks, 2),
    CASE(darray, 1),
    CASE(pair_types, 2),
    CASE(partial_elements, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
