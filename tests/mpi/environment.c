/* What a program can ask about the library, the profiling and tool interfaces, and the hooks of MPICH's bindings. */
#include <pthread.h>
#include <unistd.h>

#include "harness.h"

static int sends_seen;

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  sends_seen++;
  return PMPI_Send(data, count, type, to, tag, comm);
}

/* A profiler sees the program's calls, and none that the library makes for itself. */
static void profiling(void) {
  int value = rank;
  MPI_Send(&value, 1, MPI_INT, peer, 0, WORLD);
  PMPI_Recv(&value, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
  REQUIRE(value == peer);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  REQUIRE(sends_seen == 1 && MPI_Pcontrol(2, "anything") == MPI_SUCCESS);
}

static void identity(void) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING], host[256];
  int major, minor, length, level, is_main;
  MPI_Get_version(&major, &minor);
  REQUIRE(major == MPI_VERSION && minor == MPI_SUBVERSION);
  MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
  REQUIRE(major == 1 && minor == 0);
#else
  REQUIRE(major == -1 && minor == -1);
#endif
  MPI_Get_library_version(text, &length);
  REQUIRE(strncmp(text, "Weft ", 5) == 0 && length == (int)strlen(text));
  MPI_Get_processor_name(text, &length);
  REQUIRE(gethostname(host, sizeof host) == 0 && strcmp(text, host) == 0);
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  REQUIRE(level == MPI_THREAD_MULTIPLE && is_main);
}

static void clock_advances(void) {
  const double before = MPI_Wtime();
  linger();
  REQUIRE(MPI_Wtime() > before && MPI_Wtick() > 0);
}

static void memory(void) {
  char* base;
  MPI_Info hints;
  return_errors();
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", "8192");
  REQUIRE(MPI_Alloc_mem(100, MPI_INFO_NULL, &base) == MPI_SUCCESS && MPI_Free_mem(base) == MPI_SUCCESS);
  REQUIRE_ERROR(MPI_ERR_BASE, MPI_Free_mem(base));
  REQUIRE(MPI_Alloc_mem(100, hints, &base) == MPI_SUCCESS && (uintptr_t)base % 8192 == 0);
  memset(base, 1, 100);
  REQUIRE_ERROR(MPI_ERR_BASE, MPI_Free_mem(base + 1));
  REQUIRE(MPI_Free_mem(base) == MPI_SUCCESS);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", "12");
  REQUIRE_ERROR(MPI_ERR_INFO_VALUE, MPI_Alloc_mem(100, hints, &base));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Alloc_mem(-1, MPI_INFO_NULL, &base));
  MPI_Info_free(&hints);
}

static void handles_as_integers(void) {
  MPI_Datatype type = strided(2, 2);
  const int integer = MPI_Type_toint(type);
  REQUIRE(MPI_Type_fromint(integer) == type && (integer < 0 || integer >= 4096));
  REQUIRE(MPI_Comm_fromint(MPI_Comm_toint(WORLD)) == WORLD);
  REQUIRE(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);
  MPI_Type_free(&type);
}

static void fortran_description(void) {
  int yes = 0, no = 1, is_set;
  return_errors();
  MPI_Abi_get_fortran_booleans(sizeof(int), &yes, &no, &is_set);
  REQUIRE(!is_set && MPI_Abi_set_fortran_booleans(sizeof(int), &(int){-1}, &(int){0}) == MPI_SUCCESS);
  MPI_Abi_get_fortran_booleans(sizeof(int), &yes, &no, &is_set);
  REQUIRE(is_set && yes == -1 && no == 0);
  REQUIRE_ERROR(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(sizeof(int), &yes, &no));
}

static void empty_tool_interface(void) {
  int count = -1, provided;
  MPI_T_pvar_session session;
  REQUIRE(MPI_T_cvar_get_num(&count) == MPI_T_ERR_NOT_INITIALIZED);
  REQUIRE(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS);
  REQUIRE(MPI_T_cvar_get_num(&count) == MPI_SUCCESS && count == 0);
  REQUIRE(MPI_T_cvar_get_index("any", &count) == MPI_T_ERR_INVALID_NAME);
  REQUIRE(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
  REQUIRE(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES) == MPI_SUCCESS);
  REQUIRE(MPI_T_pvar_session_free(&session) == MPI_SUCCESS && session == MPI_T_PVAR_SESSION_NULL);
  REQUIRE(MPI_T_finalize() == MPI_SUCCESS);
  REQUIRE(MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
}

#ifndef MPI_ABI_VERSION
int MPII_Grequest_set_lang_f77(MPI_Request request);

static void query_in_fortran(int* calls, MPI_Status* status, int* code) { status->MPI_TAG = ++*calls, *code = 0; }
static void free_in_fortran(int* calls, int* code) { ++*calls, *code = MPI_ERR_IO; }
static void cancel_in_fortran(int* calls, int* complete, int* code) { *calls += 10 + *complete, *code = 0; }

static void fortran_generalized_request(void) {
  typedef void (*Any)(void);
  int calls = 0;
  MPI_Request request;
  MPI_Status status;
  return_errors();
  MPI_Grequest_start((MPI_Grequest_query_function*)(Any)query_in_fortran,
                     (MPI_Grequest_free_function*)(Any)free_in_fortran,
                     (MPI_Grequest_cancel_function*)(Any)cancel_in_fortran, &calls, &request);
  MPII_Grequest_set_lang_f77(request);
  MPI_Cancel(&request);
  MPI_Grequest_complete(request);
  REQUIRE(MPI_Wait(&request, &status) == MPI_ERR_IO && status.MPI_TAG == 11 && calls == 12);
}

static void store_code(MPI_Comm comm, int code, void* state) { *(int*)state = comm == WORLD ? code : BLANK; }

static void* clear_through_mpi(void* state) {
  MPI_Datatype type = strided(2, 2);
  *(int*)state = MPI_Type_free(&type);
  return NULL;
}

/* A destructor that waits for another thread's calls. */
static void clear_code(void* state) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, clear_through_mpi, state) == 0 && pthread_join(thread, NULL) == 0);
}

static void handler_with_state(void) {
  int code = 0;
  MPI_Errhandler handler;
  MPIX_Comm_create_errhandler_x(store_code, clear_code, &code, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_call_errhandler(WORLD, MPI_ERR_IO);
  REQUIRE(code == MPI_ERR_IO);
  return_errors();
  REQUIRE(code == 0);
}

static void add(void* in, void* inout, MPI_Count count, MPI_Datatype type, void* state) {
  REQUIRE(count == 1 && type == MPI_INT && *(int*)state == BLANK);
  *(int*)inout += *(int*)in;
}

static void op_with_state(void) {
  int state = BLANK, sum = 1;
  MPI_Op op;
  MPI_Request request;
  MPIX_Op_create_x(add, clear_code, 1, &state, &op);
  MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD, &request);
  MPI_Op_free(&op);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(sum == 2 && state == 0);
}
#endif

static void after_finalize(void) {
  int started, major, minor, state = 0;
#ifndef MPI_ABI_VERSION
  MPI_Errhandler handler;
  state = BLANK;
  MPIX_Comm_create_errhandler_x(store_code, clear_code, &state, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Errhandler_free(&handler);
#endif
  MPI_Finalize();
  REQUIRE(state == 0);
  MPI_Initialized(&started);
  REQUIRE(started && finalized() && MPI_Get_version(&major, &minor) == MPI_SUCCESS);
}

static const struct Case CASES[] = {
    CASE(profiling, 2),
    CASE(identity, 2),
    CASE(clock_advances, 2),
    CASE(memory, 2),
    CASE(handles_as_integers, 2),
    CASE(fortran_description, 2),
    CASE(empty_tool_interface, 2),
#ifndef MPI_ABI_VERSION
    CASE(fortran_generalized_request, 2),
    CASE(handler_with_state, 2),
    CASE(op_with_state, 2),
#endif
    CASE(after_finalize, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
