// Statistics that assume nothing of a distribution's shape: timings are skewed, and often have two modes.
#pragma once

#include <cstddef>
#include <vector>

namespace weft::tool {

using Samples = std::vector<double>;

/// A median and its 95% confidence interval. With fewer than six samples, that is their whole range.
struct Estimate {
  double median;
  double low;
  double high;
};

Estimate estimate(Samples samples);

/// The chance that samples from one distribution lie as far apart as `lower` lies below `upper`, in either direction:
/// the two-sided Mann-Whitney test. Ties count against a difference.
double chance_of_gap(const Samples& lower, const Samples& upper);

/// Decides which differences are real.
class Judge {
 public:
  /// Among `comparisons` of equals, the chance that any is called different is at most `risk`.
  Judge(std::size_t comparisons, double tolerance, double risk = 0.01);

  bool clearly_better(const Samples& one, const Samples& other, bool higher_is_better) const;
  /// Whether so many samples are enough to show any difference.
  bool can_decide(std::size_t one_count, std::size_t other_count) const;
  /// The fewest samples on each side that are.
  int fewest_rounds() const;

 private:
  double level_;
  double tolerance_;
};

}  // namespace weft::tool
