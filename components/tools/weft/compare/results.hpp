// What a comparison measures, and what it has found so far.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weft/framework/catalog.hpp>

#include "substitution.hpp"

namespace weft::tool {

/// One figure that every run yields.
struct Row {
  std::string kind;  ///< Such as "latency". The rows of a kind are adjacent, by ascending size.
  std::string title;
  std::optional<std::int64_t> size;
  std::string size_unit;  ///< "bytes", or whatever else the size counts.
  std::string unit;       ///< "s", "B/s", "msg/s", or empty for a program's own figure.
  bool higher_is_better = false;

  /// Titles may be reworded, but a program's figure has nothing else to tell it from another.
  bool operator==(const Row& other) const {
    return kind == other.kind && size == other.size && higher_is_better == other.higher_is_better &&
           (!unit.empty() || title == other.title);
  }
};

struct Run {
  int round = 0;
  int turn = 0;                      ///< Its place in the round.
  std::vector<std::string> plugins;  ///< As the job itself reported them.
  std::vector<double> values;        ///< One for each row, all above zero.
  std::vector<double> distances;     ///< Between the ranks' cores, in seconds, if the benchmark could measure them.
};

struct Variant {
  std::string name;
  Sources sources;
  Variables settings;    ///< All that differ from the built-in defaults, wherever they were set.
  CommandLine compiler;  ///< These two are empty, unless it is another MPI library.
  CommandLine launcher;
  std::string benchmark;  ///< The built-in benchmark, as compiled for that library.
  std::vector<Run> runs;
  std::vector<Run> set_aside;  ///< Runs during which the cores were not at their usual distance.
  std::string failure;         ///< If not empty, it runs no more and is not ranked.

  bool is_weft() const noexcept { return launcher.empty(); }

  std::vector<double> samples(std::size_t row) const {
    std::vector<double> values;
    values.reserve(runs.size());
    for (const Run& run : runs) values.push_back(run.values.at(row));
    return values;
  }
};

struct Results {
  std::string started;  ///< In UTC, as ISO 8601.
  int ranks = 0;
  std::vector<std::string> hosts;
  CommandLine host_options;
  CommandLine program;  ///< Empty for the built-in benchmark.
  int rounds = 0;       ///< As planned.
  int seed = 0;
  double tolerance = 0;  ///< The fraction by which medians must differ to count as different.
  bool interrupted = false;
  std::vector<Row> rows;
  std::vector<Variant> variants;
};

}  // namespace weft::tool
