/* The datatype calls. What the type maps hold is tested on random types in tests/components/datatype. */
#include <limits.h>

#include "harness.h"

#define IS_LIST(array, n, type, ...) \
  ((n) * sizeof(type) == sizeof((type[]){__VA_ARGS__}) && !memcmp(array, (type[]){__VA_ARGS__}, (n) * sizeof(type)))

struct Contents {
  int combiner, ints[16];
  MPI_Aint addresses[4];
  MPI_Count large[8], n_ints, n_addresses, n_large, n_types;
  MPI_Datatype types[2];
};

/* Frees the type, if it can be freed. */
static struct Contents take_apart(MPI_Datatype type) {
  struct Contents c;
  MPI_Type_get_envelope_c(type, &c.n_ints, &c.n_addresses, &c.n_large, &c.n_types, &c.combiner);
  MPI_Type_get_contents_c(type, 16, 4, 8, 2, c.ints, c.addresses, c.large, c.types);
  if (c.n_types > 0) MPI_Type_free(&type);
  return c;
}

static void contents_repeat_the_arguments(void) {
  MPI_Datatype type, inner = strided(3, 2);
  MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, inner}, &type);
  MPI_Type_free(&inner);
  struct Contents c = take_apart(type);
  REQUIRE(c.combiner == MPI_COMBINER_STRUCT && IS_LIST(c.ints, c.n_ints, int, 2, 1, 2) && c.n_large == 0);
  REQUIRE(IS_LIST(c.addresses, c.n_addresses, MPI_Aint, 0, 8) && c.n_types == 2 && c.types[0] == MPI_CHAR);
  c = take_apart(c.types[1]);
  REQUIRE(c.combiner == MPI_COMBINER_VECTOR && IS_LIST(c.ints, c.n_ints, int, 3, 1, 2) && c.types[0] == MPI_INT);

  const int cyclic = MPI_DISTRIBUTE_CYCLIC, usual = MPI_DISTRIBUTE_DFLT_DARG;
  MPI_Type_create_darray(3, 1, 1, (int[]){10}, &cyclic, &usual, (int[]){3}, MPI_ORDER_C, MPI_INT, &type);
  c = take_apart(type);
  REQUIRE(IS_LIST(c.ints, c.n_ints, int, 3, 1, 1, 10, cyclic, usual, 3, MPI_ORDER_C));
}

static void large_counts(void) {
  const MPI_Count many = (MPI_Count)INT_MAX + 2;
  MPI_Datatype type;
  MPI_Status status;
  MPI_Count size;
  int small, unused;
  MPI_Type_create_hvector_c(many, 1, 6, MPI_SHORT, &type);
  MPI_Type_size_c(type, &size);
  MPI_Type_size(type, &small);
  REQUIRE(size == 2 * many && small == MPI_UNDEFINED);
  MPI_Status_set_elements_c(&status, type, 3 * many);
  MPI_Get_elements_c(&status, type, &size);
  MPI_Get_elements(&status, type, &small);
  REQUIRE(size == 3 * many && small == MPI_UNDEFINED && count_of(&status, type) == 3);

  return_errors();
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused));
  struct Contents c = take_apart(type);
  REQUIRE(c.n_ints == 0 && c.n_addresses == 0 && IS_LIST(c.large, c.n_large, MPI_Count, many, 1, 6));
  MPI_Type_create_subarray_c(1, &many, (MPI_Count[]){2}, (MPI_Count[]){5}, MPI_ORDER_FORTRAN, MPI_INT, &type);
  c = take_apart(type);
  REQUIRE(IS_LIST(c.ints, c.n_ints, int, 1, MPI_ORDER_FORTRAN) && IS_LIST(c.large, c.n_large, MPI_Count, many, 2, 5));
}

static void fortran_kinds(void) {
  MPI_Datatype type, again;
  int size;
  MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
  MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
  MPI_Type_size(type, &size);
  const struct Contents c = take_apart(type);
  REQUIRE(type == again && size == 8 && c.combiner == MPI_COMBINER_F90_REAL);
  REQUIRE(IS_LIST(c.ints, c.n_ints, int, 7, MPI_UNDEFINED));
  double one = 1, sum = 0;
  MPI_Allreduce(&one, &sum, 1, type, MPI_SUM, WORLD);
  REQUIRE(sum == ranks);

  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &again);
  REQUIRE(again == MPI_COMPLEX16);
  MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &again);
  REQUIRE(again == MPI_SHORT_INT);
  MPI_Type_get_value_index(MPI_BYTE, MPI_DOUBLE, &again);
  REQUIRE(again == MPI_DATATYPE_NULL);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_free(&type));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Type_create_f90_integer(39, &type));
}

static int has_name(MPI_Datatype type, const char* expected) {
  char name[MPI_MAX_OBJECT_NAME];
  int length;
  MPI_Type_get_name(type, name, &length);
  return strcmp(name, expected) == 0 && length == (int)strlen(expected);
}

static void synonyms_share_a_name(void) {
  REQUIRE(has_name(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX") && has_name(MPI_LONG_LONG, "MPI_LONG_LONG_INT"));
}

static void a_duplicate_is_committed_and_nameless(void) {
  MPI_Datatype type = strided(2, 2), copy;
  int* in = blank(2);
  MPI_Type_set_name(type, "evens");
  MPI_Type_dup(type, &copy);
  REQUIRE(has_name(MPI_2INT, "MPI_2INT") && has_name(type, "evens") && has_name(copy, ""));
  MPI_Type_free(&type);
  MPI_Sendrecv(numbered(3, 0), 1, copy, rank, 0, in, 2, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
  REQUIRE(in[0] == 0 && in[1] == 2);
  MPI_Type_free(&copy);
}

static void packed_data_is_received_at_absolute_addresses(void) {
  char packed[32];
  int position = 0, room, number = 0;
  double fraction = 0;
  MPI_Pack(&(double){0.5}, 1, MPI_DOUBLE, packed, sizeof packed, &position, WORLD);
  MPI_Pack(&rank, 1, MPI_INT, packed, sizeof packed, &position, WORLD);

  MPI_Aint addresses[2];
  MPI_Datatype both;
  MPI_Get_address(&fraction, &addresses[0]);
  MPI_Get_address(&number, &addresses[1]);
  REQUIRE(MPI_Aint_add(addresses[0], MPI_Aint_diff(addresses[1], addresses[0])) == addresses[1]);
  MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &both);
  MPI_Pack_size(1, committed(both), WORLD, &room);
  MPI_Sendrecv(packed, position, MPI_PACKED, peer, 0, MPI_BOTTOM, 1, both, peer, 0, WORLD, MPI_STATUS_IGNORE);
  REQUIRE(room == position && fraction == 0.5 && number == peer);

  position = 0;
  MPI_Unpack(packed, room, &position, MPI_BOTTOM, 1, both, WORLD);
  REQUIRE(room == position && number == rank);
  MPI_Type_free(&both);
}

static void records_cross_in_pieces(void) {
  enum { FIELDS = 16 };
  MPI_Datatype fields, record;
  MPI_Type_indexed(3, (int[]){1, 5, 1}, (int[]){0, 2, 14}, MPI_INT, &fields);
  MPI_Type_create_resized(fields, 0, FIELDS * sizeof(int), &record);
  MPI_Type_commit(&record);
  FOR_EACH_SIZE(n) {
    int* in = blank(n * FIELDS);
    MPI_Sendrecv(numbered(n * FIELDS, rank), n, record, peer, 0, in, n, record, peer, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < n * FIELDS; i++) REQUIRE(in[i] == (0x407d >> i % FIELDS & 1 ? peer + i : BLANK));
  }
  MPI_Type_free(&fields);
  MPI_Type_free(&record);
}

static void external32(void) {
  unsigned char packed[8];
  long back[2];
  MPI_Aint size, position = 0;
  MPI_Pack_external_size("external32", 2, MPI_LONG, &size);
  MPI_Pack_external("external32", (long[]){258, -1}, 2, MPI_LONG, packed, sizeof packed, &position);
  REQUIRE(size == position && IS_LIST(packed, size, unsigned char, 0, 0, 1, 2, 255, 255, 255, 255));
  position = 0;
  MPI_Unpack_external("external32", packed, size, &position, back, 2, MPI_LONG);
  REQUIRE(size == position && back[0] == 258 && back[1] == -1);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_UNSUPPORTED_DATAREP, MPI_Pack_external_size("ebcdic", 2, MPI_LONG, &size));
}

static void bad_arguments(void) {
  MPI_Datatype type = MPI_INT;
  int data[2] = {0}, position = 1;
  const int block = MPI_DISTRIBUTE_BLOCK, two = 2, nine = 9;
  char packed[8];
  return_errors();
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_free(&type));
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type));
  REQUIRE_ERROR(MPI_ERR_COUNT, MPI_Type_vector(-1, 1, 1, MPI_INT, &type));
  REQUIRE_ERROR(MPI_ERR_VALUE_TOO_LARGE, MPI_Type_contiguous_c(LONG_MAX, MPI_INT, &type));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Type_create_subarray(1, &nine, &nine, &two, MPI_ORDER_C, MPI_INT, &type));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Type_create_darray(2, 0, 1, &nine, &block, &two, &two, MPI_ORDER_C, MPI_INT, &type));
  REQUIRE_ERROR(MPI_ERR_TRUNCATE, MPI_Pack(data, 2, MPI_INT, packed, sizeof packed, &position, WORLD));
  REQUIRE_ERROR(MPI_ERR_TRUNCATE, MPI_Unpack(packed, sizeof packed, &position, data, 2, MPI_INT, WORLD));
  REQUIRE(position == 1);

  MPI_Type_contiguous(1, MPI_INT, &type);
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Pack(data, 1, type, packed, sizeof packed, &position, WORLD));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Type_get_contents(type, 0, 0, 1, data, NULL, &(MPI_Datatype){0}));
  MPI_Type_free(&type);
}

#ifdef MPI_UB
static void removed_calls_take_markers(void) {
  MPI_Datatype marked, two;
  MPI_Aint lb, ub, extent;
  MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
  MPI_Type_hvector(2, 1, 9, marked, &two);
  MPI_Type_lb(two, &lb);
  MPI_Type_ub(two, &ub);
  MPI_Type_extent(two, &extent);
  REQUIRE(lb == -3 && ub == 15 && extent == 18);
  MPI_Type_free(&marked);
  MPI_Type_free(&two);
}
#endif

static const struct Case CASES[] = {
    CASE(contents_repeat_the_arguments, 2),
    CASE(large_counts, 2),
    CASE(fortran_kinds, 2),
    CASE(synonyms_share_a_name, 2),
    CASE(a_duplicate_is_committed_and_nameless, 2),
    CASE(packed_data_is_received_at_absolute_addresses, 2),
    CASE(records_cross_in_pieces, 2),
    CASE(external32, 2),
    CASE(bad_arguments, 2),
#ifdef MPI_UB
    CASE(removed_calls_take_markers, 2),
#endif
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
