#pragma once

#include <algorithm>

#include "results.hpp"

namespace weft::tool {

/// The distance between the ranks' cores that the benchmark has seen most. As a predicate, tells the runs that kept it.
class UsualDistance {
 public:
  explicit UsualDistance(const std::vector<Variant>& variants) {
    std::vector<double> all;
    for (const Variant& variant : variants) {
      for (const Run& run : variant.runs) all.insert(all.end(), run.distances.begin(), run.distances.end());
    }
    std::ranges::sort(all);
    if (!all.empty()) seconds_ = all[all.size() / 2];
  }

  /// 0 if it is unknown.
  double seconds() const noexcept { return seconds_; }

  bool is_like(double seen) const noexcept {
    constexpr double leeway = 2;
    return seconds_ == 0 || seen == 0 || (seen < seconds_ * leeway && seconds_ < seen * leeway);
  }

  bool operator()(const Run& run) const {
    return std::ranges::all_of(run.distances, [this](double seen) { return is_like(seen); });
  }

  /// How many more such runs a variant needs to have `wanted`.
  int lacking(const Variant& variant, int wanted) const {
    const auto count = static_cast<int>(std::ranges::count_if(variant.runs, *this));
    return variant.failure.empty() ? std::max(wanted - count, 0) : 0;
  }

 private:
  double seconds_ = 0;
};

}  // namespace weft::tool
