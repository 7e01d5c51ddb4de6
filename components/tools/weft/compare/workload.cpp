#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <regex>
#include <set>
#include <sstream>

#include <weft/framework/error.hpp>

#include "workload.hpp"

namespace weft::tool {
namespace {

constexpr std::int64_t largest_size = 1 << 30;

/// A kind of row of the built-in benchmark.
struct Kind {
  std::string_view name;
  std::string_view kernel;  // as the benchmark knows it; empty for a job that only starts and ends
  std::string_view title;
  std::string_view sizes;  // unless others are asked for; empty if it has none
  std::string_view unit = "s";
  std::string_view size_unit = "bytes";
};

constexpr std::size_t usual_kinds = 7;
constexpr std::array kinds = std::to_array<Kind>({
    {"latency", "latency", "Latency", "8,64,512,4K,32K,256K,2M"},
    {"p99", "p99", "Latency, 99th percentile", "8,512,32K"},
    {"p999", "p999", "Latency, 99.9th percentile", "8"},
    {"bandwidth", "stream", "Bandwidth", "1K,4K,32K,256K,2M", "B/s"},
    {"rate", "stream", "Message rate", "8,64,512", "msg/s"},
    {"halo", "halo", "Halo exchange", "64,512,4K,32K,256K"},
    {"allreduce", "allreduce", "Allreduce", "8,512,4K,32K,256K"},
    {"exchange", "exchange", "Exchange of fresh data", "1K,32K,1M"},
    {"allocated", "allocated", "Latency with MPI_Alloc_mem", "64K,1M"},
    {"persistent", "persistent", "Message rate, persistent requests", "8", "msg/s"},
    {"threads", "threads", "Message rate, two threads", "8", "msg/s"},
    {"posted", "posted", "Matching posted receives", "1K,16K", "s", "receives"},
    {"unexpected", "unexpected", "Matching unexpected messages", "1K,16K", "s", "messages"},
    {"column", "column", "Latency of a matrix column", "4K", "s", "doubles"},
    {"face", "face", "Latency of a cube's face", "64", "s", "cells a side"},
    {"particles", "particles", "Latency of an array of structs", "2K", "s", "structs"},
    {"barrier", "barrier", "Barrier", ""},
    {"bcast", "bcast", "Broadcast", "64K"},
    {"alltoall", "alltoall", "All-to-all", "4K"},
    {"comm_dup", "comm_dup", "Duplicating a communicator", ""},
    {"start", "", "Starting and ending a job", ""},
});

std::int64_t to_size(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, int>, 5> suffixes{
      {{"", 0}, {"K", 10}, {"KiB", 10}, {"M", 20}, {"MiB", 20}}};
  std::int64_t number = -1;
  const char* const rest = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  for (const auto& [suffix, shift] : suffixes) {
    if (suffix == rest && number >= 0 && number <= largest_size >> shift) return number << shift;
  }
  throw Error("--rows: '{}' is no size from 0 to 1024M, such as 8, 64K or 2M", text);
}

const Kind& kind_named(std::string_view name) {
  std::string names = "all";
  for (const Kind& kind : kinds) {
    if (kind.name == name) return kind;
    names += fmt::format(", {}", kind.name);
  }
  throw Error("--rows: there is no row '{}'; the choices are {}", name, names);
}

double to_figure(std::string_view text) {
  double figure = 0;
  const bool all_read = std::from_chars(text.begin(), text.end(), figure).ptr == text.end();
  if (all_read && figure >= 1e-100 && figure <= 1e100) return figure;
  throw Error("it printed '{}', which is not a number from 1e-100 to 1e100", text);
}

class Benchmark final : public Workload {
 public:
  explicit Benchmark(const std::vector<std::string>& wanted) {
    for (const Kind& kind : std::span(kinds).first(wanted.empty() ? usual_kinds : 0)) add(kind, kind.sizes);
    for (const std::string& word : wanted) {
      if (word == "all") {
        for (const Kind& kind : kinds) add(kind, kind.sizes);
        continue;
      }
      const std::size_t colon = word.find(':');
      const Kind& kind = kind_named(word.substr(0, colon));
      if (colon != std::string::npos && kind.sizes.empty()) throw Error("--rows: {} takes no size", kind.name);
      add(kind, colon == std::string::npos ? kind.sizes : std::string_view(word).substr(colon + 1));
    }
  }

  std::vector<Row> rows() const override {
    std::vector<Row> rows;
    rows.reserve(cases_.size());
    for (const auto& [kind, size] : cases_) {
      rows.push_back({.kind = std::string(kind->name),
                      .title = std::string(kind->title),
                      .size = kind->sizes.empty() ? std::nullopt : std::optional(size),
                      .size_unit = std::string(kind->sizes.empty() ? "" : kind->size_unit),
                      .unit = std::string(kind->unit),
                      .higher_is_better = kind->unit != "s"});
    }
    return rows;
  }

  Run measure(const Variant& variant, const Launch& launch) const override {
    const std::string program = variant.is_weft() ? install_prefix() + "/libexec/weft/benchmark" : variant.benchmark;
    const Printed printed = run_kernels(program, launch);
    Run run;
    for (auto [line, end] = printed.equal_range("distance"); line != end; ++line) {
      run.distances.push_back(to_figure(line->second));
    }
    for (const auto& [kind, size] : cases_) {
      const auto found = printed.find(fmt::format("seconds {} {}", kind->kernel, size));
      if (!kind->kernel.empty() && found == printed.end()) throw Error("it printed no time for {}", kind->name);
      const double seconds = kind->kernel.empty() ? launch({program}, {}) : to_figure(found->second);
      run.values.push_back(kind->unit == "s" ? seconds : static_cast<double>(kind->unit == "B/s" ? size : 1) / seconds);
    }
    return run;
  }

 private:
  /// The last word of each line, by the words before it.
  using Printed = std::multimap<std::string, std::string>;

  void add(const Kind& kind, std::string_view sizes) {
    std::istringstream list(fmt::format("{},", kind.sizes.empty() ? "0" : sizes));
    for (std::string item; getline(list, item, ',');) {
      const std::int64_t size = to_size(item);
      if (size == 0 && kind.unit == "B/s") throw Error("--rows: empty messages have no bandwidth");
      cases_.emplace(&kind, size);
    }
  }

  Printed run_kernels(const std::string& program, const Launch& launch) const {
    CommandLine command{program};
    for (const auto& [kind, size] : cases_) {
      if (!kind->kernel.empty()) command.insert(command.end(), {std::string(kind->kernel), std::to_string(size)});
    }
    Printed printed;
    if (command.size() == 1) return printed;
    launch(command, [&](std::string_view line) {
      if (!line.starts_with("seconds ") && !line.starts_with("distance ")) return false;
      printed.emplace(line.substr(0, line.rfind(' ')), line.substr(line.rfind(' ') + 1));
      return true;
    });
    return printed;
  }

  std::set<std::pair<const Kind*, std::int64_t>> cases_;
};

class TimedProgram final : public Workload {
 public:
  explicit TimedProgram(CommandLine program) : program_(std::move(program)) {}

  std::vector<Row> rows() const override { return {{.kind = "time", .title = "Time of the whole job", .unit = "s"}}; }
  Run measure(const Variant&, const Launch& launch) const override { return {.values = {launch(program_, {})}}; }

 private:
  CommandLine program_;
};

class ReportingProgram final : public Workload {
 public:
  ReportingProgram(CommandLine program, const std::string& metric, bool higher_is_better)
      : program_(std::move(program)), row_{.kind = "metric", .title = metric, .higher_is_better = higher_is_better} {
    try {
      pattern_.assign(metric);
    } catch (const std::regex_error& error) {
      throw Error("--metric '{}' is not a regular expression: {}", metric, error.what());
    }
  }

  std::vector<Row> rows() const override { return {row_}; }

  Run measure(const Variant&, const Launch& launch) const override {
    std::optional<std::string> last;
    launch(program_, [&](std::string_view line) {
      std::cmatch match;
      if (std::regex_search(line.begin(), line.end(), match, pattern_)) last = match[match.size() > 1 ? 1 : 0];
      return false;
    });
    if (!last) throw Error("no line of its output matches --metric");
    return {.values = {to_figure(*last)}};
  }

 private:
  CommandLine program_;
  Row row_;
  std::regex pattern_;
};

}  // namespace

std::unique_ptr<Workload> benchmark_workload(const std::vector<std::string>& wanted) {
  return std::make_unique<Benchmark>(wanted);
}

std::unique_ptr<Workload> program_workload(const CommandLine& program, const std::string& metric,
                                           bool higher_is_better) {
  if (metric.empty()) return std::make_unique<TimedProgram>(program);
  return std::make_unique<ReportingProgram>(program, metric, higher_is_better);
}

}  // namespace weft::tool
