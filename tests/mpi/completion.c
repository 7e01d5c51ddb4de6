/* The wait and test calls, and generalized requests. */
#include "harness.h"

/* Completion calls pass over inactive requests, new or used, and say MPI_UNDEFINED if there are no others. */
static void inactive_requests(void) {
  int values[3], index, count, flag, indices[3];
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Status status;
  for (int i = 1; i < 3; i++) MPI_Recv_init(&values[i], 1, MPI_INT, peer, i, WORLD, &requests[i]);
  for (int active = 2; active >= 0; active--) {
    MPI_Wait(&requests[2], &status);
    REQUIRE(is_empty(&status, MPI_ANY_SOURCE) && requests[2] != MPI_REQUEST_NULL);
    MPI_Waitany(3, requests, &index, &status);
    REQUIRE(index == MPI_UNDEFINED && is_empty(&status, MPI_ANY_SOURCE));
    MPI_Testany(3, requests, &index, &flag, &status);
    REQUIRE(flag && index == MPI_UNDEFINED);
    MPI_Waitsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    REQUIRE(count == MPI_UNDEFINED);
    MPI_Testsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    REQUIRE(count == MPI_UNDEFINED);
    if (active == 0) break;
    MPI_Start(&requests[active]);
    MPI_Send(&active, 1, MPI_INT, peer, active, WORLD);
    MPI_Waitany(3, requests, &index, &status);
    REQUIRE(index == active && status.MPI_TAG == active && values[active] == active);
  }
  for (int i = 1; i < 3; i++) MPI_Request_free(&requests[i]);
}

struct Job {
  int frees, free_result;
};

static int query_job(void* job, MPI_Status* status) {
  (void)job;
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_INT, 0);
}

static int free_job(void* state) {
  struct Job* job = state;
  job->frees++;
  return job->free_result;
}

static int cancel_job(void* job, int complete) { return (void)job, (void)complete, MPI_SUCCESS; }

/* A generalized request's free callback runs once, when it is both complete and let go, and its error is returned. */
static void grequest_free(void) {
  struct Job failing = {0, MPI_ERR_OTHER}, abandoned = {0, MPI_SUCCESS};
  MPI_Request request, copy;
  return_errors();
  MPI_Grequest_start(query_job, free_job, cancel_job, &failing, &request);
  MPI_Grequest_complete(request);
  REQUIRE(failing.frees == 0);
  REQUIRE(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_OTHER && failing.frees == 1);
  MPI_Grequest_start(query_job, free_job, cancel_job, &abandoned, &request);
  copy = request;
  MPI_Request_free(&request);
  REQUIRE(request == MPI_REQUEST_NULL && abandoned.frees == 0);
  MPI_Grequest_complete(copy);
  REQUIRE(abandoned.frees == 1);
}

enum { WAIT_ANY, TEST_ANY, WAIT_SOME, TEST_SOME, FORMS };

/* Returns how many requests were completed, which may be none, or MPI_UNDEFINED. */
static int complete_in(int form, int n, MPI_Request* requests, int* indices, MPI_Status* statuses) {
  int count = 1;
  if (form == WAIT_ANY) MPI_Waitany(n, requests, indices, statuses);
  if (form == TEST_ANY) MPI_Testany(n, requests, indices, &count, statuses);
  if (form == WAIT_SOME) MPI_Waitsome(n, requests, &count, indices, statuses);
  if (form == TEST_SOME) MPI_Testsome(n, requests, &count, indices, statuses);
  return form <= TEST_ANY && count == 1 && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : count;
}

/* Each request of an array is reported once, with its own status, however long the array and whatever the order. */
static void any_and_some(void) {
  const int lengths[] = {1, 7, 100, 6000};
  for (int k = 0; k < FORMS * LENGTH(lengths); k++) {
    const int n = lengths[k / FORMS];
    int *values = blank(n), *indices = blank(n), *reported = blank(n), left = n, count;
    MPI_Request* requests = allocate(n * sizeof(MPI_Request));
    MPI_Status* statuses = allocate(n * sizeof(MPI_Status));
    for (int i = 0; i < n && rank == 0; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    if (rank == 0) MPI_Testany(n, requests, indices, &count, statuses);
    MPI_Barrier(WORLD);
    for (int i = 0; i < n && rank == 1; i++) MPI_Send(&(int){i * 1009 % n}, 1, MPI_INT, 0, i * 1009 % n, WORLD);
    if (k % 3 == 0) MPI_Barrier(WORLD); /* so that all complete between two calls */
    while (rank == 0 && (count = complete_in(k % FORMS, n, requests, indices, statuses)) != MPI_UNDEFINED) {
      for (int i = 0; i < count; i++, left--) {
        const int index = indices[i];
        REQUIRE(requests[index] == MPI_REQUEST_NULL && values[index] == index && statuses[i].MPI_TAG == index);
        REQUIRE(reported[index]++ == BLANK);
      }
    }
    REQUIRE(rank == 1 || left == 0);
  }
}

/* In an array of up to 64, the lowest complete index comes first, whichever request completed last. */
static void lowest_index_first(void) {
  enum { LONGEST = 64 };
  struct Job job = {0, MPI_SUCCESS};
  MPI_Request requests[LONGEST];
  MPI_Status status;
  for (int n = 1; n <= LONGEST; n++) {
    for (int form = WAIT_ANY; form <= TEST_ANY; form++) {
      int index;
      for (int i = 0; i < n; i++) MPI_Grequest_start(query_job, free_job, cancel_job, &job, &requests[i]);
      REQUIRE(complete_in(TEST_ANY, n, requests, &index, &status) == 0);
      for (int i = 0; i < n; i++) MPI_Grequest_complete(requests[i]);
      for (int i = 0; i < n; i++) REQUIRE(complete_in(form, n, requests, &index, &status) == 1 && index == i);
    }
  }
}

/* Between calls, requests move within and among long arrays, handles come back for new requests, and lengths change. */
static void changing_arrays(void) {
  enum { ARRAYS = 12, PLACES = 80 };
  static MPI_Request requests[ARRAYS * PLACES];
  static int done[ARRAYS * PLACES];
  struct Job job = {0, MPI_SUCCESS};
  int indices[PLACES];
  MPI_Status statuses[PLACES];
  srand(1);
  for (int i = 0; i < LENGTH(requests); i++) requests[i] = MPI_REQUEST_NULL;
  for (int step = 0; step < 60000; step++) {
    const int in_use = (step / 5000 + 1) * PLACES, a = rand() % in_use, b = rand() % in_use;
    const MPI_Request moved = requests[a];
    const int was_done = done[a];
    requests[a] = requests[b], done[a] = done[b], requests[b] = moved, done[b] = was_done;
    if (requests[a] == MPI_REQUEST_NULL) {
      MPI_Grequest_start(query_job, free_job, cancel_job, &job, &requests[a]);
    } else if (!done[a]) {
      MPI_Grequest_complete(requests[a]), done[a] = 1;
    }
    const int first = rand() % in_use / PLACES * PLACES, n = rand() % 4 == 0 ? rand() % PLACES : PLACES;
    int active = 0, complete = 0, form = rand() % FORMS;
    for (int i = first; i < first + n; i++) active += requests[i] != MPI_REQUEST_NULL, complete += done[i];
    if (active > 0 && complete == 0) form = form <= TEST_ANY ? TEST_ANY : TEST_SOME;
    const int count = complete_in(form, n, &requests[first], indices, statuses);
    REQUIRE(count == (active == 0 ? MPI_UNDEFINED : form <= TEST_ANY ? complete > 0 : complete));
    for (int i = 0; i < count; i++) REQUIRE(done[first + indices[i]]-- == 1);
  }
  for (int i = 0; i < LENGTH(requests); i++) {
    if (requests[i] != MPI_REQUEST_NULL && !done[i]) MPI_Grequest_complete(requests[i]);
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
  }
}

/* Testall changes nothing until all are complete, and the get_status calls change nothing even then. */
static void looking_without_taking(void) {
  int values[2], flag, index, count, indices[3];
  MPI_Request requests[3];
  MPI_Status statuses[3];
  for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
  MPI_Isend(&(int){11}, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &requests[2]);
  MPI_Send(&(int){11}, 1, MPI_INT, 0, 1, WORLD);
  for (flag = 0; !flag;) MPI_Request_get_status(requests[1], &flag, statuses);
  MPI_Testall(3, requests, &flag, statuses);
  REQUIRE(!flag);
  MPI_Request_get_status_any(2, requests, &index, &flag, statuses);
  REQUIRE(flag && index == 1 && statuses[0].MPI_TAG == 1);
  MPI_Request_get_status_some(3, requests, &count, indices, statuses);
  REQUIRE(count == 2 && indices[0] == 1 && indices[1] == 2);
  MPI_Send(&(int){10}, 1, MPI_INT, 0, 0, WORLD);
  for (flag = 0; !flag;) MPI_Request_get_status_all(3, requests, &flag, statuses);
  for (int i = 0; i < 3; i++) REQUIRE(requests[i] != MPI_REQUEST_NULL);
  MPI_Testall(3, requests, &flag, statuses);
  for (int i = 0; i < 3; i++) REQUIRE(flag && requests[i] == MPI_REQUEST_NULL);
  for (int i = 0; i < 2; i++) REQUIRE(values[i] == 10 + i && statuses[i].MPI_TAG == i);
}

/* MPI_ERROR is written only when a call returns MPI_ERR_IN_STATUS, and then in every status. */
static void errors_in_statuses(void) {
  enum { UNTOUCHED = 12345 };
  int in[3][2];
  MPI_Request requests[3];
  MPI_Status statuses[3];
  return_errors();
  for (int too_long = 0; too_long < 2; too_long++) {
    for (int i = 0; i < 3; i++) {
      statuses[i].MPI_ERROR = UNTOUCHED;
      MPI_Irecv(in[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
      MPI_Send(numbered(2, 0), i == 1 ? 1 + too_long : 1, MPI_INT, 0, i, WORLD);
    }
    REQUIRE(MPI_Waitall(3, requests, statuses) == (too_long ? MPI_ERR_IN_STATUS : MPI_SUCCESS));
    for (int i = 0; i < 3; i++) {
      REQUIRE(statuses[i].MPI_ERROR == (!too_long ? UNTOUCHED : i == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
      REQUIRE(requests[i] == MPI_REQUEST_NULL);
    }
  }
}

/* A test that reports a failure also says that the request is complete. */
static void failed_tests(void) {
  return_errors();
  for (int form = 0; form < 3; form++) {
    int flag = 0, code = MPI_SUCCESS, index, in;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, WORLD, &request);
    MPI_Send(numbered(2, 0), 2, MPI_INT, 0, 0, WORLD);
    while (!flag && code == MPI_SUCCESS) {
      if (form == 0) code = MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
      if (form == 1) code = MPI_Testany(1, &request, &index, &flag, MPI_STATUS_IGNORE);
      if (form == 2) code = MPI_Testall(1, &request, &flag, MPI_STATUSES_IGNORE);
    }
    REQUIRE(flag && request == MPI_REQUEST_NULL && code == (form == 2 ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE));
  }
}

/* A status holds sizes past 32 bits beside the mark of cancellation. */
static void status_fields(void) {
  const MPI_Count many = 5000000001;
  MPI_Status status = {0};
  MPI_Count count;
  int source, tag, error;
  MPI_Status_set_cancelled(&status, 1);
  MPI_Status_set_elements_c(&status, MPI_INT, many);
  MPI_Status_set_source(&status, 3), MPI_Status_set_tag(&status, 4), MPI_Status_set_error(&status, 5);
  MPI_Status_get_source(&status, &source), MPI_Status_get_tag(&status, &tag), MPI_Status_get_error(&status, &error);
  MPI_Get_count_c(&status, MPI_INT, &count);
  REQUIRE(source == 3 && tag == 4 && error == 5 && cancelled(&status));
  REQUIRE(count == many && count_of(&status, MPI_INT) == MPI_UNDEFINED);
}

static const struct Case CASES[] = {
    CASE(any_and_some, 2),  CASE(looking_without_taking, 1), CASE(errors_in_statuses, 1),
    CASE(failed_tests, 1),  CASE(status_fields, 1),          CASE(inactive_requests, 2),
    CASE(grequest_free, 1), CASE(changing_arrays, 1),        CASE(lowest_index_first, 1),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
