#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <weft/framework/error.hpp>

#include "runner.hpp"

namespace weft::tool {
namespace {

constexpr double grace_seconds = 3;
constexpr std::size_t longest_line = 4096;
constexpr std::size_t quoted_lines = 2;
constexpr std::size_t longest_quote = 300;

/// One of a child's streams.
class LinePipe {
 public:
  explicit LinePipe(Runner::Reader reader) : reader_(std::move(reader)) {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    near_end_ = Descriptor(ends[0]);
    far_end_ = Descriptor(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }

  int near_end() const noexcept { return near_end_.get(); }
  int far_end() const noexcept { return far_end_.get(); }

  /// Takes as much as a pipe can hold.
  void read() {
    std::array<char, 65536> bytes;
    const ssize_t count = ::read(near_end(), bytes.data(), bytes.size());
    for (std::string_view rest(bytes.data(), std::max<ssize_t>(count, 0)); !rest.empty();) {
      const std::size_t end = rest.find('\n');
      line_ += rest.substr(0, std::min(end, longest_line - line_.size()));
      if (end == std::string_view::npos) break;
      end_line();
      rest.remove_prefix(end + 1);
    }
  }

  void finish() {
    read();
    if (!line_.empty()) end_line();
  }

  /// The first and last few lines that the reader did not expect.
  const std::vector<std::string>& quote() const noexcept { return quote_; }

 private:
  void end_line() {
    const bool expected = reader_ && reader_(line_);
    if (!expected && line_.find_first_not_of(" \t\r-=*") != std::string::npos) {
      quote_.push_back(line_.substr(line_.find_first_not_of(' '), longest_quote));
      if (quote_.size() > 2 * quoted_lines) quote_.erase(quote_.begin() + quoted_lines);
    }
    line_.clear();
  }

  Runner::Reader reader_;
  Descriptor near_end_;
  Descriptor far_end_;
  std::string line_;
  std::vector<std::string> quote_;
};

/// The child leads a process group, which is ended as a whole and does not hear the terminal's Ctrl-C.
[[noreturn]] void become(const CommandLine& command, int output, int errors, const sigset_t& mask) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(errors, STDERR_FILENO);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  const StartFailure failure = execute(command);
  ::dprintf(STDERR_FILENO, "%s\n", failure.reason.c_str());
  ::_exit(failure.status);
}

std::string describe_end(int status) {
  if (WIFSIGNALED(status)) return fmt::format("killed ({})", ::strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("ended with status {}", WEXITSTATUS(status));
}

}  // namespace

Runner::Runner() {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM}) ::sigaddset(&wanted, number);
  ::sigprocmask(SIG_BLOCK, &wanted, &usual_mask_);
  signals_ = Descriptor(checked(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

Runner::~Runner() { ::sigprocmask(SIG_SETMASK, &usual_mask_, nullptr); }

bool Runner::interrupted() {
  for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
    interrupted_ = interrupted_ || signal.ssi_signo != SIGCHLD;
  }
  return interrupted_;
}

Runner::Outcome Runner::run(const CommandLine& command, double time_limit, const Reader& output, const Reader& errors) {
  using Clock = std::chrono::steady_clock;
  LinePipe out(output);
  LinePipe err(errors);
  const auto elapsed = [start = Clock::now()] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  const pid_t child = checked(::fork(), "start a process");
  if (child == 0) become(command, out.far_end(), err.far_end(), usual_mask_);
  ::setpgid(child, child);

  std::string stopped_for;
  double deadline = time_limit;
  int status = 0;
  for (;;) {
    const bool unwanted = interrupted();  // before waitpid, so that a later SIGCHLD ends the poll
    if (::waitpid(child, &status, WNOHANG) != 0) break;
    if (elapsed() >= deadline || (unwanted && stopped_for.empty())) {
      ::kill(-child, stopped_for.empty() ? SIGTERM : SIGKILL);
      stopped_for = unwanted ? "interrupted" : fmt::format("no end within {} s", time_limit);
      deadline = elapsed() + grace_seconds;
    }
    std::array<pollfd, 3> watched{{{signals_.get(), POLLIN}, {out.near_end(), POLLIN}, {err.near_end(), POLLIN}}};
    ::poll(watched.data(), watched.size(), static_cast<int>(std::clamp(deadline - elapsed(), 0.0, 60.0) * 1000) + 1);
    out.read();
    err.read();
  }
  const double seconds = elapsed();
  out.finish();
  err.finish();
  if (!stopped_for.empty()) return {seconds, stopped_for};

  std::string failure = describe_end(status);
  const auto& quote = (err.quote().empty() ? out : err).quote();
  if (!failure.empty() && !quote.empty()) failure += fmt::format(": {}", fmt::join(quote, " | "));
  return {seconds, failure};
}

}  // namespace weft::tool
