/* Bad arguments, error handlers, error codes, and the calls that are not supported. */
#include "harness.h"

/* Whether the code is of this class, and its string holds these words. */
static int says(int code, int error_class, const char* words) {
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, text, &length);
  if (strstr(text, words) == NULL) fprintf(stderr, "the string is: %s\n", text);
  return class_of(code) == error_class && length == (int)strlen(text) && strstr(text, words) != NULL;
}

/* An error names the call, the rank and the argument, and nothing is sent. */
static void bad_arguments(void) {
  int x = 0, found;
  MPI_Datatype loose;
  MPI_Request request;
  return_errors();
  MPI_Type_contiguous(2, MPI_INT, &loose);
  REQUIRE(says(MPI_Send(&x, 1, MPI_INT, 2, 0, WORLD), MPI_ERR_RANK,
               rank == 0 ? "MPI_Send on rank 0: dest is 2" : "MPI_Send on rank 1: dest is 2"));
  REQUIRE(says(MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest"));
  REQUIRE(says(MPI_Send(&x, 1, MPI_INT, peer, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag"));
  REQUIRE(says(MPI_Send(&x, -4, MPI_INT, peer, 0, WORLD), MPI_ERR_COUNT, "count is -4"));
  REQUIRE(says(MPI_Send_c(&x, INT64_MAX / 2, MPI_INT, peer, 0, WORLD), MPI_ERR_COUNT, "MPI_Send_c"));
  REQUIRE(says(MPI_Send(NULL, 1, MPI_INT, peer, 0, WORLD), MPI_ERR_BUFFER, "buf is a null pointer"));
  REQUIRE(says(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, peer, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE"));
  REQUIRE(says(MPI_Send(&x, 1, loose, peer, 0, WORLD), MPI_ERR_TYPE, "not committed"));
  REQUIRE(says(MPI_Send(&x, 1, MPI_DATATYPE_NULL, peer, 0, WORLD), MPI_ERR_TYPE, "datatype is MPI_DATATYPE_NULL"));
  REQUIRE(says(MPI_Send(&x, 1, MPI_INT, peer, 0, MPI_COMM_NULL), MPI_ERR_COMM, "comm is MPI_COMM_NULL"));
  REQUIRE(says(MPI_Isend(&x, 1, MPI_INT, peer, 0, WORLD, NULL), MPI_ERR_ARG, "request is a null pointer"));
  REQUIRE(says(MPI_Irecv(&x, 1, MPI_INT, -9, 0, WORLD, &request), MPI_ERR_RANK, "source is -9"));
  REQUIRE(says(MPI_Sendrecv(&x, 1, MPI_INT, peer, 0, &x, 1, MPI_INT, peer, -7, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG,
               "recvtag is -7"));
  REQUIRE(says(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG, "requests"));
  REQUIRE(says(MPI_Test_cancelled(MPI_STATUS_IGNORE, &found), MPI_ERR_ARG, "status"));
  MPI_Type_free(&loose);
  MPI_Barrier(WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
  REQUIRE(!found);
}

/* A handle that is made up, of another kind, freed or predefined is an error, never a crash. */
static void bad_handles(void) {
  int size;
  unsigned long long state = 1;
  MPI_Comm comm, stale_comm, world = WORLD;
  MPI_Datatype type = strided(2, 2), stale_type = type;
  MPI_Request request, stale_request;
  return_errors();
  for (int i = 0; i < 1000; i++) {
    const int bits = i == 0 ? 0 : 0x1000 + draw(&state, 0x3000000);
    request = MPI_Request_fromint(bits);
    REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_size(MPI_Comm_fromint(bits), &size));
    REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_size(MPI_Type_fromint(bits), &size));
    REQUIRE_ERROR(MPI_ERR_REQUEST, MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_size(MPI_Comm_fromint(MPI_Type_toint(type)), &size));
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_size(MPI_Comm_fromint(MPI_Type_toint(MPI_CHAR)), &size));
  REQUIRE(says(MPI_Comm_free(&world), MPI_ERR_COMM, "predefined"));

  MPI_Comm_dup(WORLD, &comm);
  MPI_Recv_init(&size, 0, type, 0, 0, comm, &request);
  stale_comm = comm, stale_request = request;
  MPI_Comm_free(&comm);
  MPI_Type_free(&type);
  REQUIRE_ERROR(MPI_ERR_COMM, MPI_Comm_free(&stale_comm));
  REQUIRE_ERROR(MPI_ERR_TYPE, MPI_Type_free(&stale_type));
  MPI_Request_free(&request);
  REQUIRE_ERROR(MPI_ERR_REQUEST, MPI_Start(&stale_request));
  REQUIRE_ERROR(MPI_ERR_REQUEST, MPI_Request_free(&request));
}

static void bad_starts(void) {
  MPI_Request request;
  return_errors();
  MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  REQUIRE(says(MPI_Start(&request), MPI_ERR_REQUEST, "not persistent"));
  REQUIRE(says(MPI_Grequest_complete(request), MPI_ERR_REQUEST, "no generalized request"));
  MPI_Request_free(&request);
  MPI_Recv_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  MPI_Start(&request);
  REQUIRE(says(MPI_Startall(1, &request), MPI_ERR_REQUEST, "active already"));
  MPI_Request_free(&request);
}

static MPI_Comm handled_comm;
static int handled_code;

static void note_error(MPI_Comm* comm, int* code, ...) { handled_comm = *comm, handled_code = class_of(*code); }

/* An error goes to its communicator's handler, even from a request; one without a communicator goes to SELF's. */
static void handlers(void) {
  int data[2] = {0};
  MPI_Errhandler handler, found;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_create_errhandler(note_error, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Comm_get_errhandler(comm, &found);
  REQUIRE(found == handler);
  MPI_Errhandler_free(&found);
  MPI_Errhandler_free(&handler);

  REQUIRE(MPI_Probe(ranks, 0, comm, MPI_STATUS_IGNORE) == MPI_ERR_RANK);
  REQUIRE(handled_comm == comm && handled_code == MPI_ERR_RANK);
  MPI_Irecv(data, 1, MPI_INT, rank, 0, comm, &request);
  MPI_Send((int[]){1, 2}, 2, MPI_INT, rank, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(handled_comm == comm && handled_code == MPI_ERR_TRUNCATE && data[1] == 0);
  MPI_Type_size(MPI_DATATYPE_NULL, data);
  REQUIRE(handled_comm == MPI_COMM_SELF && handled_code == MPI_ERR_TYPE);
  REQUIRE(MPI_Comm_call_errhandler(comm, MPI_ERR_DIMS) == MPI_SUCCESS && handled_code == MPI_ERR_DIMS);
  MPI_Comm_free(&comm);
}

static int refuse_deletion(MPI_Comm comm, int keyval, void* value, void* code) {
  (void)comm, (void)keyval, (void)value;
  return *(int*)code;
}

/* A communicator that returns its errors does so too from calls that name it only by address or through a request. */
static void handlers_found_indirectly(void) {
  int keyval, deletion = MPI_ERR_OTHER;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

  MPI_Bsend_init(&rank, 1, MPI_INT, peer, 0, comm, &request);
  REQUIRE_ERROR(MPI_ERR_BUFFER, MPI_Start(&request));
  MPI_Request_free(&request);
  MPI_Ibarrier(comm, &request);
  REQUIRE_ERROR(MPI_ERR_REQUEST, MPI_Cancel(&request));
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, refuse_deletion, &keyval, &deletion);
  MPI_Comm_set_attr(comm, keyval, NULL);
  REQUIRE_ERROR(MPI_ERR_OTHER, MPI_Comm_free(&comm));
  deletion = MPI_SUCCESS;
  MPI_Comm_free(&comm);
  MPI_Comm_free_keyval(&keyval);
}

static void added_codes(void) {
  int error_class, code, *last, found;
  return_errors();
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "the {oven} is 100% cold");
  MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
  REQUIRE(error_class > MPI_ERR_LASTCODE && found && *last >= error_class);
  REQUIRE(says(code, error_class, "the {oven} is 100% cold") && class_of(error_class) == error_class);
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Add_error_string(MPI_ERR_TAG, "taken"));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Remove_error_class(error_class));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Remove_error_code(code));
  REQUIRE(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(error_class));
  REQUIRE_ERROR(MPI_ERR_ARG, MPI_Error_class(code, &error_class));
}

static void unsupported(void) {
  MPI_Win window;
  MPI_File file;
  return_errors();
  REQUIRE(says(MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window), MPI_ERR_UNSUPPORTED_OPERATION,
               "MPI_Win_create_dynamic"));
  REQUIRE(says(MPI_File_open(WORLD, "x", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_UNSUPPORTED_OPERATION,
               "MPI_File_open"));
}

static const struct Case CASES[] = {
    CASE(bad_arguments, 2),
    CASE(bad_handles, 2),
    CASE(bad_starts, 2),
    CASE(handlers, 2),
    CASE(added_codes, 2),
    CASE(unsupported, 2),
    CASE(handlers_found_indirectly, 2),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
