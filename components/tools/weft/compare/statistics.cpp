#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "statistics.hpp"

namespace weft::tool {
namespace {

constexpr std::size_t most_counted_exactly = 64;  // the orderings of so many samples still fit in 64 bits

/// The chance that a random merge of `n` and `m` samples has at most `inversions` pairs out of order.
double chance_of_inversions(std::size_t n, std::size_t m, std::size_t inversions) {
  if (n + m > most_counted_exactly) {
    const auto pairs = static_cast<double>(n * m);
    const double deviation = std::sqrt(pairs * static_cast<double>(n + m + 1) / 12);
    return std::erfc((pairs / 2 - static_cast<double>(inversions) - 0.5) / deviation / std::sqrt(2)) / 2;
  }
  // The counts are the coefficients of a Gaussian binomial. Terms may wrap on the way, but the results do not.
  std::vector<std::uint64_t> merges(n * m + 1);
  merges[0] = 1;
  for (std::size_t i = 1; i <= n; ++i) {
    for (std::size_t k = n * m; k >= m + i; --k) merges[k] -= merges[k - m - i];
    for (std::size_t k = i; k <= n * m; ++k) merges[k] += merges[k - i];
  }
  std::partial_sum(merges.begin(), merges.end(), merges.begin());
  return static_cast<double>(merges[inversions]) / static_cast<double>(merges.back());
}

/// How many samples at each end lie outside the median's interval.
std::size_t outside_interval(std::size_t count) {
  const auto n = static_cast<double>(count);
  double tail = 0;
  for (std::size_t below = 0;; ++below) {
    const auto k = static_cast<double>(below);
    tail += std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) - n * std::log(2));
    if (tail > 0.025) return below == 0 ? 0 : below - 1;
  }
}

}  // namespace

Estimate estimate(Samples samples) {
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  const std::size_t outside = outside_interval(samples.size());
  return {std::midpoint(samples.at(last / 2), samples[(last + 1) / 2]), samples[outside], samples[last - outside]};
}

double chance_of_gap(const Samples& lower, const Samples& upper) {
  std::size_t inversions = 0;
  for (const double low : lower) inversions += std::ranges::count_if(upper, [&](double high) { return high <= low; });
  return std::min(1.0, 2 * chance_of_inversions(lower.size(), upper.size(), inversions));
}

Judge::Judge(std::size_t comparisons, double tolerance, double risk)
    : level_(risk / static_cast<double>(std::max<std::size_t>(comparisons, 1))), tolerance_(tolerance) {}

bool Judge::clearly_better(const Samples& one, const Samples& other, bool higher_is_better) const {
  const Samples& lower = higher_is_better ? other : one;
  const Samples& upper = higher_is_better ? one : other;
  return chance_of_gap(lower, upper) <= level_ && estimate(upper).median > estimate(lower).median * (1 + tolerance_);
}

bool Judge::can_decide(std::size_t one_count, std::size_t other_count) const {
  return 2 * chance_of_inversions(one_count, other_count, 0) <= level_;
}

int Judge::fewest_rounds() const {
  int rounds = 1;
  while (!can_decide(rounds, rounds)) ++rounds;
  return rounds;
}

}  // namespace weft::tool
