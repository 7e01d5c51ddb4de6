/* Attributes, their callbacks, and Info objects. */
#include <limits.h>

#include "harness.h"

static int slots[4], deletions, verdict = MPI_SUCCESS;

static int copy_next(MPI_Comm comm, int keyval, void* state, void* value, void* copy, int* copied) {
  void* current;
  MPI_Comm_get_attr(comm, keyval, &current, copied);
  REQUIRE(current == value && state == &deletions);
  *(int**)copy = (int*)value + 1;
  return verdict;
}

static int count_deletion(MPI_Comm comm, int keyval, void* value, void* state) {
  (void)comm, (void)keyval, (void)value;
  ++*(int*)state;
  return verdict;
}

static int count_type_deletion(MPI_Datatype type, int keyval, void* value, void* state) {
  int size;
  MPI_Type_size(type, &size);
  REQUIRE(size == sizeof(int));
  return count_deletion(MPI_COMM_NULL, keyval, value, state);
}

static int* attribute(MPI_Comm comm, int keyval) {
  int *value, flag;
  MPI_Comm_get_attr(comm, keyval, &value, &flag);
  return flag ? value : NULL;
}

static void on_communicators(void) {
  int stepping, same, dropped;
  MPI_Comm comm, copy;
  deletions = 0;
  MPI_Comm_create_keyval(copy_next, count_deletion, &stepping, &deletions);
  MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &same, NULL);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &dropped, &deletions);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_attr(comm, stepping, &slots[0]);
  MPI_Attr_put(comm, same, &slots[2]);
  MPI_Comm_set_attr(comm, dropped, &slots[3]);
  MPI_Comm_dup(comm, &copy);
  REQUIRE(attribute(copy, stepping) == &slots[1] && attribute(copy, same) == &slots[2] && !attribute(copy, dropped));

  MPI_Comm_delete_attr(comm, dropped);
  REQUIRE(deletions == 1 && !attribute(comm, dropped));
  MPI_Comm_free_keyval(&stepping);
  MPI_Keyval_free(&same);
  MPI_Comm_free_keyval(&dropped);
  MPI_Comm_free(&comm);
  MPI_Comm_free(&copy);
  REQUIRE(deletions == 3 && stepping == MPI_KEYVAL_INVALID);
}

static void on_datatypes(void) {
  int keyval, flag, *value;
  MPI_Datatype type, copy;
  deletions = 0;
  MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_type_deletion, &keyval, &deletions);
  MPI_Type_dup(MPI_INT, &type);
  MPI_Type_set_attr(type, keyval, slots);
  MPI_Type_dup(type, &copy);
  MPI_Type_free(&type);
  MPI_Type_get_attr(copy, keyval, &value, &flag);
  REQUIRE(flag && value == slots && deletions == 1);
  MPI_Type_free(&copy);
  MPI_Type_dup(MPI_INT, &type);
  MPI_Type_get_attr(type, keyval, &value, &flag);
  REQUIRE(!flag && deletions == 2);
  MPI_Type_free(&type);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, keyval, slots));
  MPI_Type_free_keyval(&keyval);
}

static void failing_callbacks(void) {
  int keyval;
  MPI_Comm comm, copy;
  return_errors();
  MPI_Comm_create_keyval(copy_next, count_deletion, &keyval, &deletions);
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_attr(comm, keyval, slots);
  verdict = MPI_ERR_IO;
  REQUIRE_ERROR(MPI_ERR_IO, MPI_Comm_dup(comm, &copy));
  REQUIRE_ERROR(MPI_ERR_IO, MPI_Comm_free(&comm));
  REQUIRE(attribute(comm, keyval) == slots);
  verdict = MPI_SUCCESS;
  REQUIRE(MPI_Comm_free(&comm) == MPI_SUCCESS);
  MPI_Comm_free_keyval(&keyval);
}

static void predefined(void) {
  int error_class;
  MPI_Add_error_class(&error_class);
  REQUIRE(*attribute(WORLD, MPI_TAG_UB) == INT_MAX && *attribute(WORLD, MPI_LASTUSEDCODE) >= error_class);
  REQUIRE(*attribute(WORLD, MPI_HOST) == MPI_PROC_NULL && *attribute(WORLD, MPI_IO) == MPI_ANY_SOURCE);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_KEYVAL, MPI_Comm_set_attr(WORLD, MPI_TAG_UB, slots));
  REQUIRE_ERROR(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(WORLD, MPI_KEYVAL_INVALID));
}

static void info_objects(void) {
  char text[MPI_MAX_INFO_KEY];
  int flag, length = 4;
  MPI_Info info;
  MPI_Info_get(MPI_INFO_ENV, "maxprocs", 8, text, &flag);
  REQUIRE(flag && strcmp(text, "1") == 0);
  MPI_Info_create_env(3, (char*[]){"tool", "-n", "five"}, &info);
  MPI_Info_get_string(info, "argv", &length, text, &flag);
  REQUIRE(flag && strcmp(text, "-n ") == 0 && length == sizeof "-n five");
  MPI_Info_delete(info, "command");
  MPI_Info_get_nthkey(info, 0, text);
  MPI_Info_get_valuelen(info, "command", &length, &flag);
  REQUIRE(!flag && strcmp(text, "argv") == 0);
  return_errors();
  REQUIRE_ERROR(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "command"));
  MPI_Info_get_nkeys(info, &length);
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Info_get_nthkey(info, length, text));
  MPI_Info_free(&info);
}

#ifndef MPI_ABI_VERSION
int MPII_Comm_set_attr(MPI_Comm comm, int keyval, void* value, int form);
int MPII_Comm_get_attr(MPI_Comm comm, int keyval, void* value, int* flag, int form);
void MPII_Keyval_set_proxy(int keyval, void* copy_proxy, void* delete_proxy);

enum { ADDRESS_INTEGER = 1 };

static int copy_by_proxy(MPI_Comm_copy_attr_function* function, MPI_Comm comm, int keyval, void* state, int form,
                         void* value, void** copy, int* copied) {
  REQUIRE(function == copy_next && comm == WORLD && attribute(comm, keyval) && state == slots &&
          form == ADDRESS_INTEGER);
  *copy = (void*)(2 * (MPI_Aint)value), *copied = 1;
  return MPI_SUCCESS;
}

static int delete_by_proxy(MPI_Comm_delete_attr_function* function, MPI_Comm comm, int keyval, int form, void* value,
                           void* state) {
  REQUIRE(function == count_deletion && attribute(comm, keyval) && state == slots && form == ADDRESS_INTEGER);
  deletions += (int)(MPI_Aint)value;
  return MPI_SUCCESS;
}

/* What MPICH's Fortran library does. */
static void through_a_binding(void) {
  int keyval, flag;
  MPI_Aint value;
  MPI_Comm copy;
  deletions = 0;
  MPII_Comm_get_attr(WORLD, MPI_TAG_UB + 1, &value, &flag, ADDRESS_INTEGER);
  REQUIRE(flag && value == INT_MAX);
  MPI_Comm_create_keyval(copy_next, count_deletion, &keyval, slots);
  MPII_Keyval_set_proxy(keyval, (void*)copy_by_proxy, (void*)delete_by_proxy);
  MPII_Comm_set_attr(WORLD, keyval, (void*)21, ADDRESS_INTEGER);
  MPI_Comm_dup(WORLD, &copy);
  MPII_Comm_get_attr(copy, keyval, &value, &flag, ADDRESS_INTEGER);
  REQUIRE(value == 42 && *(MPI_Aint*)attribute(copy, keyval) == 42);
  MPI_Comm_free(&copy);
  MPI_Comm_delete_attr(WORLD, keyval);
  REQUIRE(deletions == 63);
  MPI_Comm_free_keyval(&keyval);
}
#endif

int main(int argc, char** argv) {
  const struct Case cases[] = {
      CASE(on_communicators, 1),  CASE(on_datatypes, 1), CASE(failing_callbacks, 1),
      CASE(predefined, 1),        CASE(info_objects, 1),
#ifndef MPI_ABI_VERSION
      CASE(through_a_binding, 1),
#endif
  };
  return RUN_CASES(cases);
}
