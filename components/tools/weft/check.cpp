// weft check: holds a transport plugin to the conformance suite. The plugin runs only in child processes, so that a
// crash or a hang is a finding like any other.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <weft/conformance/suite.hpp>
#include <weft/framework/descriptor.hpp>
#include <weft/framework/log.hpp>

#include "command.hpp"

namespace weft::tool {
namespace {

using conformance::Verdict;
using Result = Verdict::Result;
using Trial = std::function<Verdict()>;

/// A verdict in a form that crosses a pipe in one piece.
struct Report {
  Result result;
  std::array<char, 2048> detail;
};

[[noreturn]] void run_and_report(const Trial& trial, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Verdict verdict;
  try {
    verdict = trial();
  } catch (const std::exception& error) {
    verdict = {Result::broken, error.what()};
  }
  Report report{verdict.result, {}};
  verdict.detail.copy(report.detail.data(), report.detail.size() - 1);
  std::fflush(nullptr);
  _exit(write(pipe, &report, sizeof report) == sizeof report ? 0 : 1);
}

Verdict run_apart(const Trial& trial, std::chrono::milliseconds limit) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);
  std::fflush(nullptr);
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) run_and_report(trial, to_parent.get());
  to_parent = {};

  pollfd answer{from_child.get(), POLLIN, 0};
  const bool hung = poll(&answer, 1, static_cast<int>(limit.count())) <= 0;
  if (hung) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  if (hung) return {Result::broken, "it hung: a call to the transport did not return in time"};
  if (WIFSIGNALED(status)) return {Result::broken, fmt::format("it crashed: {}", strsignal(WTERMSIG(status)))};
  Report report{};
  if (read(from_child.get(), &report, sizeof report) == sizeof report) return {report.result, report.detail.data()};
  return {Result::broken, fmt::format("it ended the process with status {}", WEXITSTATUS(status))};
}

bool same_file(const std::string& one, const std::string& other) {
  struct stat first {
  }, second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

Candidate<btl::Kind> transport_in(const Catalog& catalog, const std::string& file) {
  for (const LoadedPlugin* plugin : catalog.plugins(btl::Kind::info.name)) {
    if (same_file(plugin->path, file)) return Candidate<btl::Kind>(*plugin);
  }
  throw Error("{} is a plugin, but not a transport", file);
}

class Check final : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {.names = "plugin",
         .target = &file_,
         .help = "The transport's .so file",
         .value_name = "FILE",
         .required = true},
        {.names = "--only",
         .target = &only_,
         .help = "Check the promises that contain this text",
         .value_name = "TEXT"},
        {.names = "--keep-going", .target = &keep_going_, .help = "Go on after a broken promise"},
        {.names = "--timeout",
         .target = &seconds_,
         .help = "The longest that one check may take (default 20)",
         .value_name = "SECONDS"},
    };
  }

  int run(const Sources& given) override {
    if (!(seconds_ > 0 && seconds_ <= 86'400)) throw Error("--timeout must be above 0 and at most 86400 seconds");
    const auto limit = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds_));
    const auto is_wanted = [&](const conformance::Check& check) { return check.promise.find(only_) != only_.npos; };
    if (std::ranges::none_of(conformance::checks(), is_wanted)) throw Error("no promise contains \"{}\"", only_);
    Sources sources = given;
    sources.plugin_files.push_back(file_);

    const Verdict loading = run_apart([&] { return load(sources); }, limit);
    if (loading.result == Result::broken) throw Error("cannot check {}: {}", file_, loading.detail);
    for (const conformance::Check& check : conformance::checks()) {
      if (!is_wanted(check)) continue;
      record(check.promise, run_apart([&] { return run_check(check, sources, limit / 2); }, limit));
      if (count(Result::broken) > 0 && !keep_going_) break;
    }
    fmt::print("{} kept, {} skipped, {} broken\n", count(Result::kept), count(Result::skipped), count(Result::broken));
    return count(Result::broken) == 0 ? 0 : 1;
  }

 private:
  Verdict load(const Sources& sources) const {
    transport_in(Catalog(sources), file_);
    return {};
  }

  Verdict run_check(const conformance::Check& check, const Sources& sources, std::chrono::nanoseconds patience) const {
    log::set_rank(1);  // as in a job, only the first process warns of the files that are refused
    const Catalog catalog(sources);
    log::set_rank(-1);
    const Candidate<btl::Kind> transport = transport_in(catalog, file_);
    return check.run([&](btl::Job& job) { return transport.open(catalog.settings(), job); }, patience);
  }

  void record(std::string_view promise, const Verdict& verdict) {
    constexpr std::array labels{"kept", "skipped", "BROKEN"};
    fmt::print("{:8} {}{}{}\n", labels.at(static_cast<std::size_t>(verdict.result)), promise,
               verdict.detail.empty() ? "" : ": ", verdict.detail);
    results_.push_back(verdict.result);
  }

  std::ptrdiff_t count(Result result) const { return std::ranges::count(results_, result); }

  std::string file_;
  std::string only_;
  bool keep_going_ = false;
  double seconds_ = 20;
  std::vector<Result> results_;
};

const Subcommand<Check> registered{"check", "Test a transport plugin against the promises of the interface"};

}  // namespace
}  // namespace weft::tool
