#include <gtest/gtest.h>

#include "rails.hpp"

namespace weft::pml::ob1 {
namespace {

/// Holds eight fragments, and sends on `speed` of them at each tick. All claim the same bandwidth.
class Pipe final : public btl::Path {
 public:
  explicit Pipe(int speed) : Path({}), speed_(speed) {}

  std::string name() const override { return "pipe"; }
  btl::Room reserve(std::size_t, std::size_t) override {
    return {held_ < 8 ? btl::Outcome::done : btl::Outcome::retry};
  }
  void commit() override { ++held_, ++carried; }
  void tick() { held_ = std::max(held_ - speed_, 0); }

  int carried = 0;

 private:
  int speed_;
  int held_ = 0;
};

bool send(Rails& rails, Traffic traffic) {
  const bool taken = rails.offer(traffic, [](btl::Path& path) {
    if (path.reserve(1, 1).outcome != btl::Outcome::done) return false;
    path.commit();
    return true;
  });
  if (taken) rails.carried(traffic, 1000);
  return taken;
}

TEST(Rails, FirstFragmentsTakeTurns) {
  Pipe first(1), second(1);
  Rails rails({&first, &second});
  for (int fragment = 1; fragment <= 6; ++fragment) {
    ASSERT_TRUE(send(rails, Traffic::ordered));
    EXPECT_EQ(first.carried, (fragment + 1) / 2);
    EXPECT_EQ(second.carried, fragment / 2);
  }
}

TEST(Rails, AFasterRailCarriesMoreEvenOfABurstThatFillsNeither) {
  Pipe slow(1), fast(4);
  Rails rails({&slow, &fast});
  for (int tick = 0; tick < 500; ++tick) {
    while (send(rails, Traffic::loose)) {
    }
    slow.tick(), fast.tick();
  }
  EXPECT_NEAR(fast.carried, 4 * slow.carried, 50);

  slow.carried = fast.carried = 0;
  for (int tick = 0; tick < 100; ++tick) {
    slow.tick(), fast.tick();
    if (tick >= 10) send(rails, Traffic::loose);
  }
  EXPECT_GT(fast.carried, 2 * slow.carried);
  EXPECT_GT(slow.carried, 0);
}

TEST(Rails, OnlyARailThatCarriedNothingCanBeDropped) {
  Pipe used(1), unused(1);
  Rails rails({&used, &unused});
  ASSERT_TRUE(send(rails, Traffic::ordered));
  EXPECT_FALSE(rails.drop(used));
  EXPECT_TRUE(rails.drop(unused));
  ASSERT_TRUE(send(rails, Traffic::ordered));
  EXPECT_EQ(unused.carried, 0);
}

}  // namespace
}  // namespace weft::pml::ob1
