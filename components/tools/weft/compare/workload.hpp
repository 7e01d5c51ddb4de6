// What each variant is given to do: the built-in benchmark, or the user's program.
#pragma once

#include <functional>
#include <memory>

#include "results.hpp"
#include "runner.hpp"

namespace weft::tool {

class Workload {
 public:
  /// Runs a program as a job of the variant at hand, and gives its time in seconds. Throws an Error if it fails.
  using Launch = std::function<double(const CommandLine& program, const Runner::Reader& output)>;

  virtual ~Workload() = default;

  virtual std::vector<Row> rows() const = 0;
  /// One run's measurements. Throws an Error that says why the variant failed.
  virtual Run measure(const Variant& variant, const Launch& launch) const = 0;
};

/// `wanted` has words such as "latency", "rate:8,1K" and "all"; if it is empty, the usual rows are run.
std::unique_ptr<Workload> benchmark_workload(const std::vector<std::string>& wanted);

/// Times `program`, unless `metric` is a regular expression that finds a figure in its output.
std::unique_ptr<Workload> program_workload(const CommandLine& program, const std::string& metric,
                                           bool higher_is_better);

}  // namespace weft::tool
