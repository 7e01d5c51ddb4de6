// `deaths WAY [return [stay]]`: rank 1 is killed, mostly before it has talked to anyone, and the others wait for it in
// that way. With `return`, errors are not fatal, and each says whether its wait and its MPI_Finalize failed for that
// reason. With `stay`, each says only whether its wait failed, and never ends.

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char* way;
static int is(const char* name) { return strcmp(way, name) == 0; }

static int test_until_complete(void) {
  MPI_Request request;
  int error = MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  for (int done = 0; !done && error == MPI_SUCCESS; usleep(10)) error = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return error;
}

static int probe_until_found(void) {
  int error = MPI_SUCCESS;
  for (int found = 0; !found && error == MPI_SUCCESS; usleep(10)) {
    error = MPI_Iprobe(1, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
  return error;
}

static int wait_for_the_dead(void) {
  if (is("any")) return MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (is("probe")) return MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (is("test")) return test_until_complete();
  if (is("iprobe")) return probe_until_found();
  if (is("bcast") || is("board")) return MPI_Bcast(&(int){0}, 1, MPI_INT, 1, MPI_COMM_WORLD);
  if (is("allreduce")) return MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (is("barrier")) return MPI_Barrier(MPI_COMM_WORLD);
  if (is("finalize")) return MPI_Finalize();
  if (is("send")) return usleep(200000), MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void die(int unused) { (void)unused, raise(SIGKILL); }

// Dies between writing a message and telling its sleeping reader. The ring is in a small mapping and the reader's door
// in a large one, which is made read-only.
static void die_in_a_send(void) {
  MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
  usleep(300000);
  signal(SIGSEGV, die);
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[512]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
    void* begin = NULL;
    void* end = NULL;
    if (strstr(line, "weft-sm") == NULL || sscanf(line, "%p-%p", &begin, &end) != 2) continue;
    const size_t size = (size_t)((char*)end - (char*)begin);
    if (size > 1 << 20) mprotect(begin, size, PROT_READ);
  }
  MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  int rank = 0;
  way = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 2) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int i = 0; is("board") && i < 40; ++i) MPI_Barrier(MPI_COMM_WORLD);  // enough to set up shared memory
  if (rank == 1 && is("midway")) die_in_a_send();
  if (rank == 1) raise(SIGKILL);

  int waiting = 0;
  int ending = 0;
  MPI_Error_class(wait_for_the_dead(), &waiting);
  if (argc > 3) printf("rank %d %s\n", rank, waiting == MPI_SUCCESS ? "succeeded" : "failed"), fflush(stdout), pause();
  MPI_Error_class(MPI_Finalize(), &ending);
  printf("rank %d: %d %d\n", rank, waiting == MPI_ERR_PROC_ABORTED, ending == MPI_ERR_PROC_ABORTED);
  return 0;
}
