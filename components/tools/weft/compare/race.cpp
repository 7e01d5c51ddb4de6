#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <random>
#include <set>

#include <weft/framework/error.hpp>

#include "distance.hpp"
#include "race.hpp"

namespace weft::tool {
namespace {

constexpr int most_rounds = 1000;
constexpr double benchmark_time_limit = 60;
constexpr double program_time_limit = 3600;

/// A bar on a terminal, and otherwise a line now and then.
class Progress {
 public:
  explicit Progress(std::string_view title) : title_(title) {}
  ~Progress() {
    if (terminal_) std::fputs("\r\033[K", stderr);
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(std::size_t done, std::size_t left, double seconds_left) {
    constexpr std::size_t width = 24;
    const Clock::time_point now = Clock::now();
    if (!terminal_ && now - last_shown_ < std::chrono::seconds(10)) return;
    last_shown_ = now;
    const auto seconds = static_cast<long>(std::ceil(seconds_left));
    const std::string time = done == 0 ? "" : fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
    fmt::print(stderr, "{}{} [{:<{}}] {}/{} runs{}{}", terminal_ ? "\r" : "", title_,
               std::string(width * done / (done + left), '#'), width, done, done + left, time,
               terminal_ ? "\033[K" : "\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  bool terminal_ = ::isatty(STDERR_FILENO) != 0;
  Clock::time_point last_shown_ = Clock::now();
};

/// Picks the protocol and the paths between ranks out of what the `explain` parameter prints.
class Explanation {
 public:
  bool read(std::string_view line) {
    const bool opens = line.starts_with("weft: rank") && line.find(':', line.find(' ')) == std::string_view::npos;
    inside_ = opens || (inside_ && line.starts_with("  "));
    const auto starts = [&](std::string_view words) { return line.starts_with(words); };
    if (inside_ && (starts("  protocol: ") || starts("  among ") || starts("  to rank"))) {
      const std::string plugin(line.substr(line.find(": ") + 2));
      if (std::ranges::count(plugins, plugin) == 0) plugins.push_back(plugin);
    }
    return inside_;
  }

  std::vector<std::string> plugins;

 private:
  bool inside_ = false;
};

/// Does nothing if that would leave some variant with too few.
void set_aside_unusual_runs(Results& results) {
  const UsualDistance usual(results.variants);
  const int enough = results.rounds - results.rounds / 4;
  if (std::ranges::any_of(results.variants, [&](const Variant& one) { return usual.lacking(one, enough) > 0; })) return;
  for (Variant& variant : results.variants) {
    std::ranges::remove_copy_if(variant.runs, std::back_inserter(variant.set_aside), usual);
    std::erase_if(variant.runs, std::not_fn(usual));
  }
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", std::gmtime(&now));
  return text.data();
}

std::unique_ptr<Workload> choose_workload(const RaceOptions& options) {
  if (options.higher_is_better && options.metric.empty()) throw Error("--higher-is-better needs --metric");
  if (options.program.empty()) {
    if (!options.metric.empty()) throw Error("--metric needs a program, after --");
    if (options.ranks < 2) throw Error("the built-in benchmark needs at least 2 ranks");
    return benchmark_workload(options.rows);
  }
  if (!options.rows.empty()) throw Error("--rows is for the built-in benchmark, and a program was given");
  return program_workload(options.program, options.metric, options.higher_is_better);
}

}  // namespace

std::vector<Option> RaceOptions::describe(std::vector<Option> own) {
  own.insert(own.end(),
             {{"-n,--np", &ranks, "How many ranks each job has (default 2)", "N"},
              {"-H,--host,--hosts", &placement["--host"], "As for mpiexec", "NAME[:SLOTS],..."},
              {"-f,--hostfile,--machinefile", &placement["--hostfile"], "As for mpiexec", "FILE"},
              {"-N,--ppn,--npernode", &placement["-ppn"], "As for mpiexec", "N"},
              {"--bind-to", &placement["--bind-to"], "As for mpiexec", "UNIT"},
              {"--launcher", &placement["-launcher"], "As for mpiexec", "NAME"},
              {"--launcher-exec", &placement["-launcher-exec"], "As for mpiexec", "FILE"},
              {"--iface", &placement["-iface"], "As for mpiexec", "NAME"},
              {"--rows", &rows, "What the built-in benchmark measures, such as latency rate:8,1K, or all", "ROW"},
              {"--metric", &metric, "Read the program's figure from its output, rather than time it", "REGEX"},
              {"--higher-is-better", &higher_is_better, "That figure is a speed and not a time"},
              {"--rounds", &rounds, "How often each variant runs (default: enough to show a difference)", "N"},
              {"--timeout", &timeout, "The longest that a job may take (default 60; 3600 for a program)", "SECONDS"},
              {"--tolerance", &tolerance_percent, "Smaller differences do not count (default 2)", "PERCENT"},
              {"--seed", &seed, "Decides the order of the runs (default: a fresh one)", "N"},
              {"--force", &force, "Overwrite earlier results"}});
  return own;
}

Race::Race(const RaceOptions& options)
    : workload_(choose_workload(options)),
      time_limit_(options.timeout != 0      ? options.timeout
                  : options.program.empty() ? benchmark_time_limit
                                            : program_time_limit) {
  if (options.rounds < 0 || options.rounds > most_rounds) throw Error("--rounds must be from 1 to {}", most_rounds);
  if (!(time_limit_ > 0)) throw Error("--timeout must be above zero");
  if (!(options.tolerance_percent >= 0 && options.tolerance_percent <= 1000)) {
    throw Error("--tolerance must be from 0 to 1000 percent");
  }
  blank_ = {.started = utc_now(),
            .ranks = options.ranks,
            .program = options.program,
            .rounds = options.rounds,
            .seed = options.seed != 0 ? options.seed : static_cast<int>(std::random_device()() >> 1),
            .tolerance = options.tolerance_percent / 100,
            .rows = workload_->rows()};
  for (const auto& [name, value] : options.placement) {
    if (!value.empty()) blank_.host_options.insert(blank_.host_options.end(), {name, value});
  }

  std::set<std::string> hosts;
  const auto note_host = [&](std::string_view line) { return hosts.emplace(line).second; };
  const std::string failure = runner_.run(job({}, {"uname", "-n"}), benchmark_time_limit, note_host).failure;
  if (!failure.empty()) throw Error("a trial job failed: {}", failure);
  blank_.hosts.assign(hosts.begin(), hosts.end());
}

Results Race::enter(std::vector<Variant> variants) const {
  Results results = blank_;
  results.variants = std::move(variants);
  return results;
}

void Race::run(Results& results, std::string_view title) {
  std::vector<Variant>& variants = results.variants;
  std::vector<std::size_t> order(variants.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(results.seed);
  std::vector<int> runs_left(variants.size());
  std::vector<double> seconds(variants.size());  // of each one's last run
  std::size_t done = 0;
  Progress progress(title);

  const auto show_progress = [&] {
    const double guess = *std::ranges::max_element(seconds);
    std::size_t left = 0;
    double seconds_left = 0;
    for (const std::size_t index : order) {
      const int runs = variants[index].failure.empty() ? runs_left[index] : 0;
      left += runs;
      seconds_left += runs * (seconds[index] > 0 ? seconds[index] : guess);
    }
    progress.show(done, left, seconds_left);
  };

  // Round 0 is the warm-up. Those past the plan make up for runs at an unusual distance.
  const int last_round = results.rounds + results.rounds / 2;
  for (int round = 0; round <= last_round; ++round) {
    const UsualDistance usual(variants);
    for (const std::size_t index : order) {
      const int wanted = std::max(usual.lacking(variants[index], results.rounds), results.rounds + 1 - round);
      runs_left[index] = std::min(wanted, last_round + 1 - round);
    }
    std::ranges::shuffle(order, random);
    int turn = 0;
    for (const std::size_t index : order) {
      if (runs_left[index] == 0 || !variants[index].failure.empty() || interrupted()) continue;
      show_progress();
      const auto start = std::chrono::steady_clock::now();
      std::optional<Run> run = run_once(variants[index], *workload_);
      ++done;
      --runs_left[index];
      seconds[index] = run ? std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() : 0;
      if (!run || round == 0) continue;
      run->round = round;
      run->turn = ++turn;
      variants[index].runs.push_back(std::move(*run));
    }
  }
  set_aside_unusual_runs(results);
  results.interrupted = interrupted();
}

void Race::try_out(Variant& variant) {
  if (variant.failure.empty() && blank_.ranks > 1) run_once(variant, *benchmark_workload({"barrier"}));
}

void Race::compile_benchmark(Variant& variant, const std::string& file) {
  const std::string sources = install_prefix() + "/share/weft/benchmark/";
  CommandLine command = variant.compiler;
  command.insert(command.end(), {"-O2", "-pthread", sources + "distance.c", sources + "kernels.c", sources + "main.c",
                                 "-lrt", "-o", file});
  const std::string failure = runner_.run(command, program_time_limit).failure;
  if (!failure.empty()) variant.failure = "its compiler " + failure;
  variant.benchmark = file;
}

CommandLine Race::job(const Variant& variant, const CommandLine& program) const {
  CommandLine command = variant.launcher;
  if (variant.is_weft()) {
    command = {install_prefix() + "/bin/mpiexec"};
    if (!variant.sources.config_file.empty()) command.insert(command.end(), {"--config", variant.sources.config_file});
    for (const auto& [name, value] : variant.sources.mca) command.insert(command.end(), {"--mca", name, value});
    command.emplace_back("--explain");
  }
  command.insert(command.end(), blank_.host_options.begin(), blank_.host_options.end());
  command.insert(command.end(), {"-n", std::to_string(blank_.ranks)});
  command.insert(command.end(), program.begin(), program.end());
  return command;
}

std::optional<Run> Race::run_once(Variant& variant, const Workload& workload) {
  Explanation explanation;
  const auto launch = [&](const CommandLine& program, const Runner::Reader& output) {
    const auto errors = [&](std::string_view line) { return explanation.read(line); };
    const Runner::Outcome outcome = runner_.run(job(variant, program), time_limit_, output, errors);
    if (!outcome.failure.empty()) throw Error("{}", outcome.failure);
    return outcome.seconds;
  };
  try {
    Run run = workload.measure(variant, launch);
    run.plugins = std::move(explanation.plugins);
    return run;
  } catch (const Error& error) {
    if (!interrupted()) variant.failure = error.what();
    return std::nullopt;
  }
}

}  // namespace weft::tool
