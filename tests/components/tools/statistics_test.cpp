#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "statistics.hpp"

namespace weft::tool {
namespace {

Samples counting(double first, std::size_t count) {
  Samples samples(count);
  std::iota(samples.begin(), samples.end(), first);
  return samples;
}

/// Skewed, and with two modes, like a latency between cores that move about.
Samples timings(std::mt19937& random, std::size_t count, double scale) {
  Samples samples(count);
  for (double& sample : samples) {
    sample = scale * std::lognormal_distribution(0.0, 0.2)(random) * (random() % 4 == 0 ? 1.5 : 1);
  }
  return samples;
}

TEST(Estimate, TheIntervalEndsAtTheRanksThatTablesGive) {
  for (const auto& [count, low] : {std::pair{1, 1}, {5, 1}, {8, 1}, {9, 2}, {12, 3}, {20, 6}, {100, 40}}) {
    const Estimate found = estimate(counting(1, count));
    EXPECT_EQ(found.median, (count + 1) / 2.0);
    EXPECT_EQ(found.low, low) << count;
    EXPECT_EQ(found.high, count + 1 - low) << count;
  }
}

TEST(ChanceOfGap, CountsTheOrderingsThatAreAsExtreme) {
  EXPECT_DOUBLE_EQ(chance_of_gap(counting(1, 5), counting(6, 5)), 2.0 / 252);
  EXPECT_DOUBLE_EQ(chance_of_gap({1, 2, 3, 4, 7.5}, counting(6, 5)), 2 * 4.0 / 252);
  EXPECT_DOUBLE_EQ(chance_of_gap(counting(1, 3), counting(4, 7)), 2.0 / 120);
  EXPECT_DOUBLE_EQ(chance_of_gap(counting(1, 32), counting(33, 32)), 2 / 1832624140942590534.0);
  EXPECT_EQ(chance_of_gap(Samples(9, 1), Samples(9, 1)), 1);
}

TEST(ChanceOfGap, TheApproximationForManySamplesContinuesTheCount) {
  EXPECT_NEAR(chance_of_gap(counting(0, 33), counting(4.5, 33)), chance_of_gap(counting(0, 32), counting(4.5, 32)),
              0.01);
}

TEST(Judge, EqualsAreRarelyToldApartInAnyOfManyRows) {
  constexpr int rows = 30;
  constexpr int races = 300;
  const Judge judge(rows, 0);
  std::mt19937 random(1);
  int mistakes = 0;
  for (int row = 0; row < rows * races; ++row) {
    const Samples one = timings(random, 12, 1);
    const Samples other = timings(random, 12, 1);
    mistakes += judge.clearly_better(one, other, false) || judge.clearly_better(one, other, true) ? 1 : 0;
  }
  EXPECT_LE(mistakes, races / 40);
}

TEST(Judge, FindsARealDifferenceInItsDirection) {
  std::mt19937 random(2);
  const Samples low = timings(random, 12, 1);
  const Samples high = timings(random, 12, 3);
  const Judge judge(30, 0.02);
  EXPECT_TRUE(judge.clearly_better(low, high, false));
  EXPECT_TRUE(judge.clearly_better(high, low, true));
  EXPECT_FALSE(judge.clearly_better(high, low, false));
}

TEST(Judge, ASureDifferenceWithinTheToleranceDoesNotCount) {
  EXPECT_FALSE(Judge(1, 0.02).clearly_better(counting(1000, 9), counting(1010, 9), false));
  EXPECT_TRUE(Judge(1, 0.005).clearly_better(counting(1000, 9), counting(1010, 9), false));
}

TEST(Judge, MoreComparisonsTakeMoreRounds) {
  EXPECT_EQ(Judge(1, 0).fewest_rounds(), 5);
  EXPECT_EQ(Judge(450, 0).fewest_rounds(), 10);
}

}  // namespace
}  // namespace weft::tool
