// An LD_AUDIT module that answers every request for an MPI library of either ABI with Weft's. Unlike LD_LIBRARY_PATH
// it wins over a program's own run path, and unlike LD_PRELOAD it adds nothing to programs that ask for no MPI.

#define _GNU_SOURCE
#include <link.h>
#include <linux/limits.h>
#include <stddef.h>

// The folder that holds this module and the libraries, then room for a file name. The loader's lock guards it.
static char path[PATH_MAX + NAME_MAX];
static size_t folder_length;

// What follows `prefix` in `text`, or null if it does not start so.
static const char* after(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

static int equal(const char* left, const char* right) {
  const char* rest = after(left, right);
  return rest != NULL && *rest == '\0';
}

// mpiexec and `weft exec` put this module first in LD_AUDIT, but a wrapper may add others.
static void find_own_folder(const char* list) {
  for (const char *entry = list, *at = list; *at != '\0'; ++at) {
    if (*at == ':') entry = at + 1;
    if (after(at, "/libweft_audit.so") == NULL || at - entry >= PATH_MAX) continue;
    while (entry <= at) path[folder_length++] = *entry++;
    return;
  }
}

// glibc passes main's arguments to constructors.
__attribute__((constructor)) static void start(int count, char** arguments, char** environment) {
  (void)count;
  (void)arguments;
  for (; *environment != NULL && folder_length == 0; ++environment) {
    const char* list = after(*environment, "LD_AUDIT=");
    if (list != NULL) find_own_folder(list);
  }
}

static char* in_own_folder(const char* file) {
  char* end = path + folder_length;
  while (*file != '\0') *end++ = *file++;
  *end = '\0';
  return path;
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag != LA_SER_ORIG || folder_length == 0) return (char*)name;
  const char* file = name;
  for (const char* at = name; *at != '\0'; ++at) {
    if (*at == '/') file = at + 1;
  }
  if (equal(file, "libmpi.so.12") || equal(file, "libmpich.so.12")) return in_own_folder("libmpi.so.12");
  return equal(file, "libmpi_abi.so.1") ? in_own_folder(file) : (char*)name;
}
