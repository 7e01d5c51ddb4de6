// What the samples show, and the table that says so.
#pragma once

#include "distance.hpp"
#include "results.hpp"
#include "statistics.hpp"

namespace weft::tool {

struct Standing {
  std::optional<Estimate> figure;  ///< None if the variant failed or never ran.
  bool leads = false;              ///< Some variant is clearly behind the best, and this one is not.
};

/// The rows of one kind.
struct Section {
  struct Verdict {
    std::string sizes;
    std::string winner;
  };

  std::size_t begin;
  std::size_t end;
  std::vector<Verdict> verdicts;  ///< One for each range of sizes.
};

struct Findings {
  explicit Findings(const Results& measured);

  const Results& results;
  std::vector<std::vector<Standing>> standings;  ///< By row, then by variant.
  std::vector<Section> sections;
  std::vector<std::string> remarks;
};

/// Allows for every pair of variants in every row.
Judge judge_of(const Results& results);
/// Such as "2 ranks on one, two; 12 rounds of the built-in benchmark".
std::string describe_setup(const Results& results);
/// What its runs used, or why it failed.
std::string describe_outcome(const Variant& variant);
/// Such as "312 ns ±3%", where that covers the confidence interval.
std::string describe_figure(const Standing& standing, const Row& row);

void print_table(const Findings& findings);

/// Earlier results, which new ones must not fall behind.
class Baseline {
 public:
  /// Throws an Error unless `planned` can be held against them.
  Baseline(const Results& earlier, const Results& planned);

  Judge judge() const { return {matches_.size(), tolerance_}; }
  /// Throws an Error if no regression could show in so many rounds.
  void require_enough(int rounds) const;
  /// A line for each. Throws an Error if the ranks' cores have moved, so that the figures cannot be compared.
  std::vector<std::string> regressions(const Results& results) const;
  std::size_t figures() const noexcept { return matches_.size(); }

 private:
  struct Match {
    std::size_t variant;
    std::size_t row;
    Samples earlier;
  };

  std::vector<Match> matches_;
  double tolerance_;
  UsualDistance distance_;
};

}  // namespace weft::tool
