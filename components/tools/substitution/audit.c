// An LD_AUDIT module that answers every request for an MPI library of either ABI with Weft's. Unlike LD_LIBRARY_PATH
// it wins over a program's own run path, and unlike LD_PRELOAD it adds nothing to programs that ask for no MPI.

#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <stddef.h>
#include <sys/syscall.h>

// The folder that holds this module and the libraries, then room for a file name. The loader's lock guards it.
static char path[PATH_MAX + NAME_MAX];
static size_t folder_length;

// What it takes to start the program again, until its libraries are loaded. `own_entry` is this module's in LD_AUDIT.
static char** program_arguments;
static char** program_environment;
static char* own_entry;

static long call_kernel(long number, long first, long second, long third, long fourth) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register long x3 __asm__("x3") = fourth;
  register long x8 __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
  return x0;
#else
  (void)number, (void)first, (void)second, (void)third, (void)fourth;
  return -1;
#endif
}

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
    own_entry = (char*)entry;
    while (entry <= at) path[folder_length++] = *entry++;
    return;
  }
}

// glibc passes main's arguments to constructors.
__attribute__((constructor)) static void start(int count, char** arguments, char** environment) {
  (void)count;
  program_arguments = arguments;
  program_environment = environment;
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

// Whether the command was `ld.so PROGRAM`, whose first words are gone by now. The auxiliary vector says so.
static int loader_is_the_program(void) {
  char** end = program_environment;
  while (*end++ != NULL) continue;
  const ElfW(auxv_t)* fact = (const ElfW(auxv_t)*)end;
  while (fact->a_type != AT_BASE && fact->a_type != AT_NULL) ++fact;
  return fact->a_un.a_val == 0;
}

// With any audit module, glibc has sized static thread-local storage before it sees the program's libraries, and
// GCC's thread and leak sanitizers do not fit. None of the program's code has run yet, so it can begin afresh.
static void restart_unaudited(void) {
  static char program[PATH_MAX];
  if (loader_is_the_program()) return;
  if (call_kernel(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program, sizeof program - 1) <= 0) return;
  const char* rest = own_entry;
  while (*rest != '\0' && *rest++ != ':') continue;
  while ((*own_entry++ = *rest++) != '\0') continue;
  own_entry = NULL;
  call_kernel(SYS_execve, (long)program, (long)program_arguments, (long)program_environment, 0);
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag == LA_ACT_CONSISTENT) own_entry = NULL;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag != LA_SER_ORIG || folder_length == 0) return (char*)name;
  const char* file = name;
  for (const char* at = name; *at != '\0'; ++at) {
    if (*at == '/') file = at + 1;
  }
  if (own_entry != NULL && (after(file, "libtsan.so") || after(file, "liblsan.so"))) restart_unaudited();
  if (equal(file, "libmpi.so.12") || equal(file, "libmpich.so.12")) return in_own_folder("libmpi.so.12");
  return equal(file, "libmpi_abi.so.1") ? in_own_folder(file) : (char*)name;
}
