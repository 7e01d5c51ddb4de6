// A job's life: start the ranks, serve them, and end them all at the first sign that the job cannot finish.

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <unordered_map>

#include <sys/socket.h>
#include <sys/wait.h>

#include "binding.hpp"
#include "descendant.hpp"
#include "hang_report.hpp"
#include "job.hpp"
#include "output.hpp"
#include "pmi_server.hpp"
#include "process.hpp"

namespace weft::tool {
namespace {

using namespace std::chrono_literals;
using runtime::CpuSet;

constexpr Clock::time_point never = Clock::time_point::max();
/// When all ranks give up at once, only one of them may be about to say why.
constexpr auto time_for_last_words = 100ms;
constexpr auto time_to_clean_up = 1000ms;
/// For what finished ranks have left writing in the background, such as a filter on their output.
constexpr auto time_to_linger = 2000ms;
/// A rank that has not said what it waits for in this time is taken to be outside MPI.
constexpr auto time_to_answer = 1000ms;
constexpr int timed_out_status = 124;

constexpr int status_for_signal(int number) { return 128 + number; }

std::string describe_signal(int number) { return fmt::format("signal {} ({})", number, ::strsignal(number)); }

bool crowded(std::size_t size, const std::vector<CpuSet>& binding) {
  // Bound ranks have either the same CPUs, and then are neighbours, or none in common.
  for (auto first = binding.begin(); first != binding.end();) {
    const auto last = std::find_if(first, binding.end(), [&](const CpuSet& cpus) { return cpus != *first; });
    if (static_cast<std::size_t>(last - first) > first->count()) return true;
    first = last;
  }
  return runtime::outnumber(size, runtime::affinity());
}

class Job {
 public:
  Job(const Options& options, std::size_t size, const std::vector<Cpu>& cpus)
      : options_(options),
        size_(size),
        parent_(size),
        binding_(plan_binding(cpus, size, options.bind_to)),
        server_(
            size, crowded(size, binding_), [this](Ending ending) { end(std::move(ending)); },
            [this](std::size_t rank, pid_t pid) { watch_program(rank, pid); }),
        output_(options.tag_output) {}

  int run() {
    if (options_.timeout_seconds) {
      const std::chrono::duration<double> limit(*options_.timeout_seconds);
      time_out_at_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
    }
    start_ranks();
    while (!(running_.empty() && output_.ended()) && Clock::now() < kill_at_) step();
    return finish();
  }

 private:
  void start_ranks() {
    for (int app = 0; const Program& program : options_.programs) {
      for (int i = 0; i < *program.ranks; ++i) start_rank(program, app);
      ++app;
    }
  }

  void start_rank(const Program& program, int app_number) {
    const std::size_t rank = processes_.size();
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
    server_.add_rank(Descriptor(ends[0]), app_number);
    processes_.push_back(parent_.start({
        .program = program,
        .variables = {{"PMI_FD", std::to_string(ends[1])},
                      {"PMI_RANK", std::to_string(rank)},
                      {"PMI_SIZE", std::to_string(size_)},
                      {"MPI_LOCALRANKID", std::to_string(rank)},
                      {"MPI_LOCALNRANKS", std::to_string(size_)}},
        .cpus = binding_.empty() ? nullptr : &binding_[rank],
        .substitute = options_.substitute,
        .reads_input = rank == 0,
        .output = output_.open_stream(rank, STDOUT_FILENO),
        .errors = output_.open_stream(rank, STDERR_FILENO),
        .pmi = Descriptor(ends[1]),
    }));
    running_[processes_.back().pid] = rank;
  }

  void step() {
    const auto [streams, target] = output_.interests();
    std::array<pollfd, 5> events{{{parent_.descriptor(), POLLIN},
                                  {server_.descriptor(), POLLIN},
                                  {ended_programs_.descriptor(), POLLIN},
                                  streams,
                                  target}};
    const Clock::time_point next = std::min({time_out_at_, report_at_, terminate_at_, kill_at_, output_.deadline()});
    const auto wait = std::clamp<Clock::duration>(next - Clock::now(), 0s, 1h);
    ::poll(events.data(), events.size(), static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));

    if (events[1].revents != 0) server_.serve();
    if (events[2].revents != 0) judge_wrapped_programs();
    if (events[0].revents != 0) {
      while (const int number = parent_.next_signal()) on_signal(number);
    }
    output_.forward();
    check_output();
    check_for_absentee();
    check_clock();
  }

  void on_signal(int number) {
    switch (number) {
      case SIGCHLD:
        return reap();
      case SIGPIPE:  // the failed write says it better
      case SIGXFSZ:
        return;
      case SIGUSR1:
      case SIGUSR2:
      case SIGCONT:
        return signal_ranks(number);
      case SIGQUIT:
        return question_ranks();
      case SIGTSTP:
        signal_ranks(SIGSTOP);
        std::raise(SIGSTOP);
        return;
      default:
        return interrupt(number);
    }
  }

  void interrupt(int number) {
    if (std::exchange(interrupted_by_, number) != 0) {
      kill_at_ = Clock::now();
      return;
    }
    end({status_for_signal(number), fmt::format("the job was ended by {}", describe_signal(number))});
    ask_ranks_to_end(number);
  }

  /// A wrapper script may outlive the MPI program that it runs, and it keeps the PMI socket open.
  void watch_program(std::size_t rank, pid_t pid) {
    if (const auto last = wrapped_.extract(rank)) ended_programs_.remove(last.mapped().descriptor());
    if (pid == processes_[rank].pid) return;
    Descendant program(pid);
    if (program.descriptor() < 0) return;
    ended_programs_.add(program.descriptor(), rank);
    wrapped_.emplace(rank, std::move(program));
  }

  void judge_wrapped_programs() {
    ended_programs_.visit_ready([this](std::size_t rank) {
      const auto entry = wrapped_.extract(rank);
      const Descendant& program = entry.mapped();
      ended_programs_.remove(program.descriptor());
      const int initializations = server_.initializations(rank);
      server_.serve(rank);  // it may have said why
      if (!server_.active(rank) || server_.initializations(rank) != initializations) return;
      if (const std::optional<int> status = program.status()) return judge_exit(rank, program.pid(), *status);
      if (!ending_) unexplained_ = rank;
      end({EXIT_FAILURE, fmt::format("rank {} (pid {}) ended without calling MPI_Finalize", rank, program.pid())});
    });
  }

  void reap() {
    judge_wrapped_programs();  // they know the cause better than their wrappers
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto rank = running_.extract(pid)) judge_exit(rank.mapped(), pid, status);
    }
    if (running_.empty()) {
      time_out_at_ = never;
      kill_at_ = std::min(kill_at_, Clock::now() + time_to_linger);
    }
  }

  void judge_exit(std::size_t rank, pid_t pid, int status) {
    server_.serve(rank);  // it may have said why
    if (unexplained_ == rank && !asked_to_end_ && !rank_was_killed_ && status != 0) ending_.reset();
    if (WIFSIGNALED(status)) {
      const int number = WTERMSIG(status);
      // A rank that aborts over a lost connection can be heard from before the one whose death broke it.
      if (!asked_to_end_ && !rank_was_killed_) ending_.reset();
      rank_was_killed_ = true;
      end({status_for_signal(number),
           fmt::format("rank {} (pid {}) was killed by {}", rank, pid, describe_signal(number))});
      return;
    }
    const int code = WEXITSTATUS(status);
    if (server_.active(rank)) {
      end({code != 0 ? code : EXIT_FAILURE,
           fmt::format("rank {} exited with code {} without calling MPI_Finalize", rank, code)});
      return;
    }
    if (code != 0) {
      Ending failure{code, fmt::format("rank {} exited with code {}", rank, code)};
      if (server_.initializations(rank) == 0) return end(std::move(failure));
      // Nobody waits for a rank that has finalized, and the others may still be saving their results.
      if (!late_failure_) late_failure_ = std::move(failure);
    }
    if (!absentee_ || server_.initializations(rank) < server_.initializations(*absentee_)) absentee_ = rank;
  }

  /// A job of programs that are not MPI's is fine. It is stuck once one rank has left and another calls MPI_Init.
  void check_for_absentee() {
    if (absentee_ && server_.initializations(*absentee_) < server_.most_initializations()) {
      end({EXIT_FAILURE, fmt::format("rank {} exited without calling MPI_Init, where the others wait", *absentee_)});
    }
  }

  void check_output() {
    if (output_.failure() == EPIPE) {
      end({status_for_signal(SIGPIPE), ""});
    } else if (output_.failure() != 0) {
      end({EXIT_FAILURE, fmt::format("cannot write the job's output: {}", std::strerror(output_.failure()))});
    }
  }

  void check_clock() {
    const Clock::time_point now = Clock::now();
    if (now >= time_out_at_) {
      timed_out_ = true;
      time_out_at_ = never;
      question_ranks();
    }
    if (report_at_ != never && (now >= report_at_ || server_.all_answered())) report_on_ranks();
    if (now >= terminate_at_) ask_ranks_to_end(SIGTERM);
  }

  void question_ranks() {
    server_.ask_all();
    report_at_ = std::min(report_at_, Clock::now() + time_to_answer);
  }

  void report_on_ranks() {
    report_at_ = never;
    std::vector<runtime::Testimony> by_rank(size_, {"has exited"});
    for (const auto& [pid, rank] : running_) by_rank[rank] = server_.testimony(rank);
    if (!timed_out_) return output_.add(hang_report(by_rank));
    last_report_ = hang_report(by_rank);
    end({timed_out_status, fmt::format("the job reached its time limit of {} s, with {} of {} ranks still running",
                                       *options_.timeout_seconds, running_.size(), size_)});
    ask_ranks_to_end(SIGTERM);
  }

  /// The first cause stands: the rest are its consequences.
  void end(Ending ending) {
    if (ending_) return;
    ending_ = std::move(ending);
    time_out_at_ = never;
    terminate_at_ = std::min(terminate_at_, Clock::now() + time_for_last_words);
    kill_at_ = std::min(kill_at_, terminate_at_ + time_to_clean_up);
  }

  void ask_ranks_to_end(int number) {
    asked_to_end_ = true;
    terminate_at_ = never;
    signal_ranks(number);
    signal_ranks(SIGCONT);
  }

  void signal_ranks(int number) const {
    for (const auto& [pid, rank] : running_) ::kill(-pid, number);
  }

  int finish() {
    processes_.clear();
    parent_.kill_descendants();
    std::signal(SIGQUIT, SIG_IGN);  // there is nobody left to ask
    std::signal(SIGXFSZ, SIG_IGN);
    parent_.release_signals();
    const auto patience = interrupted_by_ != 0 || timed_out_ ? 200ms : Output::endless;
    output_.finish(patience);
    check_output();
    const Ending ending = ending_.value_or(late_failure_.value_or(Ending{EXIT_SUCCESS}));
    if (!ending.reason.empty()) output_.say(fmt::format("mpiexec: {}\n{}", ending.reason, last_report_), patience);
    if (interrupted_by_ != 0) std::raise(interrupted_by_);  // so a shell's loop stops too
    return ending.status;
  }

  const Options& options_;
  std::size_t size_;
  Parent parent_;
  std::vector<CpuSet> binding_;
  PmiServer server_;
  Output output_;

  std::vector<Process> processes_;                  // by rank
  std::unordered_map<pid_t, std::size_t> running_;  // the ranks not yet reaped
  std::optional<std::size_t> absentee_;             // of those that left in peace, the one with the fewest MPI_Inits

  std::unordered_map<std::size_t, Descendant> wrapped_;  // by rank: MPI programs that a rank's own process has started
  ReadySet ended_programs_;
  /// The rank whose program ended the job for a cause that only its wrapper knows.
  std::optional<std::size_t> unexplained_;

  std::optional<Ending> ending_;
  std::optional<Ending> late_failure_;
  std::string last_report_;  // on where the ranks were at the time limit
  int interrupted_by_ = 0;
  bool timed_out_ = false;
  bool rank_was_killed_ = false;
  bool asked_to_end_ = false;
  Clock::time_point time_out_at_ = never;
  Clock::time_point report_at_ = never;
  Clock::time_point terminate_at_ = never;
  Clock::time_point kill_at_ = never;
};

}  // namespace

int run_job(Options options) {
  const std::vector<Cpu> cpus = survey(runtime::affinity());
  long slots = 0;
  for (const Host& host : options.hosts) slots += host.slots.value_or(1);
  const int usual_ranks = options.ranks_per_host.value_or(
      static_cast<int>(slots > 0 ? std::min<long>(slots, INT_MAX) : static_cast<long>(count_cores(cpus))));

  std::size_t size = 0;
  for (Program& program : options.programs) {
    if (!program.ranks) program.ranks = usual_ranks;
    size += static_cast<std::size_t>(*program.ranks);
  }
  return Job(options, size, cpus).run();
}

}  // namespace weft::tool
