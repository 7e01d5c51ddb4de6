// What `weft compare` and `weft tune` share: where jobs run, what they run, and how variants take turns.
#pragma once

#include <map>
#include <memory>

#include "command.hpp"
#include "results.hpp"
#include "runner.hpp"
#include "workload.hpp"

namespace weft::tool {

/// The exit status after Ctrl-C.
constexpr int interrupted_status = 130;

struct RaceOptions {
  int ranks = 2;
  std::map<std::string, std::string> placement;  ///< mpiexec's options, by name.
  std::vector<std::string> rows;
  CommandLine program;
  std::string metric;
  bool higher_is_better = false;
  int rounds = 0;  ///< 0 leaves it to the command.
  double timeout = 0;
  double tolerance_percent = 2;
  int seed = 0;
  bool force = false;

  /// These options, after a command's own.
  std::vector<Option> describe(std::vector<Option> own);
};

class Race {
 public:
  /// Checks the options, and runs a job to learn its hosts.
  explicit Race(const RaceOptions& options);

  /// Results with no runs yet.
  Results enter(std::vector<Variant> variants) const;
  /// Runs a warm-up and then `results.rounds` rounds, each in a fresh order, showing progress under `title`.
  void run(Results& results, std::string_view title);
  /// Runs a variant's job once and discards its figures. If it fails, so has the variant.
  void try_out(Variant& variant);
  /// Compiles the built-in benchmark for another MPI library. If that fails, so has the variant.
  void compile_benchmark(Variant& variant, const std::string& file);

  bool interrupted() { return runner_.interrupted(); }

 private:
  CommandLine job(const Variant& variant, const CommandLine& program) const;
  std::optional<Run> run_once(Variant& variant, const Workload& workload);

  Results blank_;
  std::unique_ptr<Workload> workload_;
  double time_limit_;
  Runner runner_;
};

}  // namespace weft::tool
