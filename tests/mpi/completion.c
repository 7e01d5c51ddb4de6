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

static const struct Case CASES[] = {
    CASE(inactive_requests, 2),
    CASE(grequest_free, 1),
};

int main(int argc, char** argv) { return RUN_CASES(CASES); }
