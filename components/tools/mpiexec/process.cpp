#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <weft/framework/error.hpp>

#include "pmi_server.hpp"
#include "process.hpp"

namespace weft::tool {
namespace {

constexpr std::size_t files_per_rank = 4;  // two streams, the PMI socket and the lifeline
constexpr std::size_t other_files = 16;

std::vector<pid_t> children() {
  std::vector<pid_t> pids;
  std::ifstream list("/proc/thread-self/children");
  for (pid_t pid = 0; list >> pid;) pids.push_back(pid);
  return pids;
}

/// Otherwise a rank's pipe could be given the number of a stream that was closed.
void fill_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) checked(::open("/dev/null", O_RDWR), "open /dev/null");
  }
}

sigset_t signals_to_handle() {
  sigset_t signals;
  ::sigemptyset(&signals);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int number :
       {SIGCHLD, SIGPIPE, SIGXFSZ, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT}) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    // What nohup ignores stays ignored. SIGQUIT, which a script's background jobs ignore, only asks for a report.
    if (action.sa_handler != SIG_IGN || number == SIGQUIT) ::sigaddset(&signals, number);
  }
  return signals;
}

void keep_across_exec(int fd) { checked(::fcntl(fd, F_SETFD, 0), "pass a descriptor on"); }

/// A pipe signals its reader's owner when the writer closes, and the signal can be any.
void tie_group_to(int lifeline) {
  constexpr std::string_view action = "tie a rank to mpiexec";
  checked(::setpgid(0, 0), action);
  checked(::fcntl(lifeline, F_SETOWN, -::getpid()), action);
  checked(::fcntl(lifeline, F_SETSIG, SIGKILL), action);
  checked(::fcntl(lifeline, F_SETFL, O_ASYNC), action);
  checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), action);  // for a program that closes what it inherits
  keep_across_exec(lifeline);
}

void connect_streams(const RankPlan& plan) {
  constexpr std::string_view action = "connect a rank's standard streams";
  // Outside the foreground group, reading the controlling terminal would stop the rank. Any other terminal it may read.
  if (const Descriptor terminal(::open("/dev/tty", O_RDONLY | O_CLOEXEC)); terminal) ::ioctl(terminal.get(), TIOCNOTTY);
  if (!plan.reads_input) {
    const Descriptor nothing(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), action));
    checked(::dup2(nothing.get(), STDIN_FILENO), action);
  }
  checked(::dup2(plan.output.get(), STDOUT_FILENO), action);
  checked(::dup2(plan.errors.get(), STDERR_FILENO), action);
  keep_across_exec(plan.pmi.get());
}

void enter_directory(const std::string& directory) {
  checked(::chdir(directory.c_str()), "enter the directory " + directory);
  const std::unique_ptr<char, void (*)(void*)> absolute(::getcwd(nullptr, 0), std::free);
  if (absolute) set_variables({{"PWD", absolute.get()}});
}

}  // namespace

Channel open_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Parent::Parent(std::size_t ranks) {
  fill_standard_streams();
  checked(::getrlimit(RLIMIT_NOFILE, &usual_files_), "read the limit on open files");
  if (const std::size_t needed = ranks * files_per_rank + other_files; needed > usual_files_.rlim_max) {
    throw Error("{} ranks need {} open files in mpiexec, but the limit is {} (raise it with `ulimit -n`)", ranks,
                needed, usual_files_.rlim_max);
  }
  runtime::raise_file_limit();

  if (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0) strangers_ = children();
  checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the ranks' orphans");

  const sigset_t signals = signals_to_handle();
  ::sigprocmask(SIG_BLOCK, &signals, &usual_mask_);
  signals_ = Descriptor(checked(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "listen for signals"));
}

Process Parent::start(const RankPlan& plan) const {
  Channel lifeline = open_pipe();
  const pid_t pid = checked(::fork(), "start a process");
  if (pid == 0) become_rank(plan, lifeline.reader.get());
  ::setpgid(pid, pid);  // whichever of the two runs first, the group exists before it is signalled
  return {pid, std::move(lifeline.writer)};
}

void Parent::become_rank(const RankPlan& plan, int lifeline) const noexcept {
  StartFailure failure{"", EXIT_FAILURE};
  try {
    if (plan.cpus != nullptr) runtime::set_affinity(*plan.cpus);
    tie_group_to(lifeline);
    if (::getppid() != pid_) std::_Exit(EXIT_FAILURE);
    connect_streams(plan);
    if (!plan.program.directory.empty()) enter_directory(plan.program.directory);
    set_variables(plan.program.variables);
    set_variables(plan.variables);
    if (plan.substitute) substitute_weft();
    ::setrlimit(RLIMIT_NOFILE, &usual_files_);
    release_signals();
    failure = execute(plan.program.command);
  } catch (const std::exception& error) {
    failure.reason = error.what();
  }
  runtime::pmi::Connection launcher{Descriptor(plan.pmi.get())};
  launcher.send(start_failure_message(failure.status, failure.reason), runtime::pmi::Patience::wait);
  std::_Exit(failure.status);
}

int Parent::next_signal() const noexcept {
  signalfd_siginfo signal{};
  return ::read(signals_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

void Parent::release_signals() const noexcept { ::sigprocmask(SIG_SETMASK, &usual_mask_, nullptr); }

void Parent::kill_descendants() const {
  // Each round orphans the next generation, which this process then adopts.
  for (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0;) {
    std::vector<pid_t> doomed = children();
    std::erase_if(doomed, [this](pid_t pid) { return std::ranges::count(strangers_, pid) > 0; });
    std::erase_if(doomed, [](pid_t pid) { return ::kill(pid, SIGKILL) != 0; });
    if (doomed.empty()) return;
    for (const pid_t pid : doomed) ::waitpid(pid, nullptr, 0);
  }
}

}  // namespace weft::tool
