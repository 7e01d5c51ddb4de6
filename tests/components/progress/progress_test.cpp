#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <weft/framework/descriptor.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/progress.hpp>
#include <weft/progress/reticence.hpp>

namespace weft::progress {
namespace {

using namespace std::chrono_literals;

/// Counts rings of an eventfd, and what the engine asks of it.
class Bell final : public Source {
 public:
  void ring() const { eventfd_write(event_.get(), 1); }

  std::size_t poll() override {
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
    heard += count;
    if (heard < expected) poll_within();
    flush();
    return count;
  }
  void flush() override { held = false; }
  int descriptor() const override { return event_.get(); }
  Clock::duration prepare_to_sleep() override { return ++sleeps, forever; }

  std::atomic<std::size_t> heard = 0;
  std::atomic<std::size_t> sleeps = 0;
  std::atomic<bool> held = false;
  std::size_t expected = 0;

 private:
  Descriptor event_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
};

/// Waits without the engine lock. The test's time limit ends a wait that would not.
template <class Predicate>
void await(Predicate holds) {
  while (!holds()) std::this_thread::sleep_for(200us);
}

class Progress : public testing::Test {
 protected:
  Progress() {
    const Guard guard;
    set_patience(false, 0s);
    registration_.emplace(bell);
  }
  ~Progress() override {
    const Guard guard;
    registration_.reset();
  }
  static void TearDownTestSuite() {
    const Guard guard;
    stop_helper();
  }

  Bell bell;

 private:
  std::optional<Registration> registration_;
};

TEST_F(Progress, TheLockExcludesThreadsAsItsBiasComesAndGoes) {
  constexpr long threads = 4;
  constexpr long rounds = 40'000;
  long count = 0;
  {
    std::vector<std::jthread> workers(threads);
    for (std::jthread& worker : workers) {
      worker = std::jthread([&] {
        for (long round = 0; round < rounds; ++round) {
          const Guard outer;
          const long before = count;
          const Guard nested;
          if (round % 1000 == 0) std::this_thread::yield();
          count = before + 1;
        }
      });
    }
  }
  EXPECT_EQ(count, threads * rounds);
}

struct Idler final : Source {
  std::size_t poll() override {
    ++(is_round() ? rounds : other_polls);
    stand_by(*this);
    return 0;
  }
  int rounds = 0;
  int other_polls = 0;
};

TEST_F(Progress, ASourceThatStandsByIsPolledOnlyInRoundsOrOnceStirred) {
  Idler idler;
  const Guard guard;
  const Registration registration(idler);
  stir();
  poll();
  idler = {};
  for (int polls = 0; polls < 10'000; ++polls) poll();
  EXPECT_GE(idler.rounds, 2);
  EXPECT_EQ(idler.other_polls, 0);

  idler = {};
  stir();
  poll();
  EXPECT_EQ(idler.rounds + idler.other_polls, 1);
}

TEST_F(Progress, EveryTestThatFollowsAPauseIsARound) {
  const Guard guard;
  Idler idler;
  const Registration registration(idler);
  wait_until([&] { return idler.rounds > 0; });
  for (int tests = 1; tests <= 4; ++tests) {
    idler = {};
    std::this_thread::sleep_for(25ms);
    poll_politely([] { return false; });
    EXPECT_EQ(idler.rounds, 1);
  }
}

TEST(Reticence, HoldsBackOnlyWhileAnswersTakeTimeAndNeverForLong) {
  Reticence reticence;
  for (int wait = 0; wait < 200; ++wait) {
    bool has_looked = false;
    reticence.first_look([&]() -> std::size_t {
      std::this_thread::sleep_for(2us);
      return std::exchange(has_looked, true) ? 1 : 0;
    });
  }
  EXPECT_GT(reticence.span(), 0s);
  EXPECT_LT(reticence.span(), 1us);

  for (int wait = 0; wait < 50; ++wait) EXPECT_EQ(reticence.first_look([] { return std::size_t{3}; }), 3U);
  EXPECT_LE(reticence.span(), 0s);
}

TEST_F(Progress, AnIdleWaiterSleepsUntilASourceWakesIt) {
  const std::jthread ringer([&] {
    await([&] { return bell.sleeps > 0; });
    bell.ring();
  });
  const Guard guard;
  wait_until([&] { return bell.heard > 0; });
  EXPECT_GT(bell.sleeps, 0U);
}

TEST_F(Progress, ACompletionWakesOnlyItsWaiter) {
  constexpr int waiters = 4;
  int released = -1;
  std::atomic<int> returned = 0;
  std::vector<int> own_looks(waiters);
  std::vector<std::jthread> threads;
  for (int index = waiters - 1; index >= 0; --index) {
    threads.emplace_back([&, index] {
      const std::thread::id self = std::this_thread::get_id();
      const Guard guard;
      wait_until([&] {
        own_looks[index] += std::this_thread::get_id() == self ? 1 : 0;
        return released >= index;
      });
      ++returned;
    });
    await([&] { return bell.sleeps > 0; });  // so that the last to be released is the one that polls
  }
  const auto looks = [&] {
    const Guard guard;
    return std::vector(own_looks.begin(), own_looks.end() - 1);
  };
  std::vector<int> before;
  await([&] {
    std::this_thread::sleep_for(100ms);
    return std::exchange(before, looks()) == before && std::ranges::count(before, 0) == 0;
  });

  for (int index = 0; index < waiters; ++index) {
    {
      const Guard guard;
      released = index;
    }
    await([&] { return returned == index + 1; });
    for (int other = index + 1; other < waiters - 1; ++other) EXPECT_EQ(looks()[other], before[other]);
  }
}

TEST_F(Progress, HeldOutputLeavesBeforeAWaitReturns) {
  const Guard guard;
  bell.held = true;
  hold();
  wait_until([] { return true; });
  EXPECT_FALSE(bell.held);
}

TEST_F(Progress, TheHelperPollsWhileTheProgramIsAway) {
  for (std::size_t round = 1; round <= 3; ++round) {
    {
      const Guard guard;
      bell.held = true;
      bell.expected = round;
      hold();
    }
    await([&] { return !bell.held; });
    bell.ring();
    await([&] { return bell.heard == round; });
  }
  EXPECT_EQ(bell.heard, 3U);
}

}  // namespace
}  // namespace weft::progress
