#include <algorithm>
#include <deque>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <weft/matching/posted.hpp>
#include <weft/matching/unexpected.hpp>
#include <weft/pml/sequencer.hpp>

namespace weft::matching {
namespace {

/// Random envelopes from a space that is small enough for matches and, with some seeds, large enough for long queues.
class Traffic {
 public:
  explicit Traffic(unsigned seed) : random_(seed), tags_(seed % 2 == 0 ? 4 : 700) {}

  bool chance(unsigned percent) { return below(100) < static_cast<int>(percent); }
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  Envelope message() { return {static_cast<std::uint64_t>(below(2)), below(3), below(tags_) * 256}; }
  Envelope pattern() { return pattern_for(message(), chance(85) ? 0 : below(shapes)); }

 private:
  std::mt19937 random_;
  std::size_t tags_;
};

TEST(PostedQueue, MatchesAsALinearSearchDoes) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Traffic traffic(seed);
    PostedQueue queue;
    std::deque<Posted> storage;
    std::vector<Posted*> naive;
    for (int step = 0; step < 4000; ++step) {
      if (traffic.chance(step < 2000 ? 70 : 20)) {
        Posted& receive = storage.emplace_back();
        receive.envelope = traffic.pattern();
        queue.append(receive);
        naive.push_back(&receive);
      } else if (traffic.chance(10) && !naive.empty()) {
        const auto cancelled = naive.begin() + traffic.below(naive.size());
        queue.erase(**cancelled);
        naive.erase(cancelled);
      } else {
        const Envelope message = traffic.message();
        const auto expected =
            std::ranges::find_if(naive, [&](Posted* each) { return each->envelope.accepts(message); });
        ASSERT_EQ(queue.match(message), expected == naive.end() ? nullptr : *expected) << "seed " << seed;
        if (expected != naive.end()) naive.erase(expected);
      }
    }
  }
}

TEST(UnexpectedQueue, FindsAsALinearSearchDoes) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Traffic traffic(seed);
    UnexpectedQueue queue;
    std::deque<Unexpected> storage;
    std::vector<Unexpected*> naive;
    for (int step = 0; step < 4000; ++step) {
      if (traffic.chance(step < 2000 ? 70 : 10)) {
        Unexpected& message = storage.emplace_back();
        message.envelope = traffic.message();
        queue.append(message);
        naive.push_back(&message);
        continue;
      }
      const Envelope pattern = traffic.pattern();
      const auto expected =
          std::ranges::find_if(naive, [&](Unexpected* each) { return pattern.accepts(each->envelope); });
      ASSERT_EQ(queue.find(pattern), expected == naive.end() ? nullptr : *expected) << "seed " << seed;
      if (expected != naive.end() && traffic.chance(80)) {
        if (traffic.chance(50)) {
          queue.erase(**expected);
        } else {
          ASSERT_EQ(queue.take(pattern), *expected);
        }
        naive.erase(expected);
      }
    }
  }
}

TEST(Sequencer, RestoresOrderAcrossTheWrap) {
  constexpr std::uint32_t near_the_end = 0xffff'ffff - 20;
  pml::Sequencer sender(near_the_end);
  pml::Sequencer receiver(near_the_end);
  std::vector<std::pair<std::vector<std::byte>, int>> fragments;
  std::vector<int> sent;
  for (int number = 0; number < 50; ++number) {
    std::vector<std::byte> header(number % 3 == 0 ? sizeof(pml::wire::Whole) : sizeof(pml::wire::Brief));
    store(header.data(), number % 3 == 0 ? pml::wire::Type::whole : pml::wire::Type::brief);
    sender.stamp(header.data());
    sender.sent();
    fragments.emplace_back(header, sent.emplace_back(number));
  }
  std::shuffle(fragments.begin(), fragments.end(), std::mt19937(1));

  std::vector<int> delivered;
  for (const auto& [header, number] : fragments) {
    receiver.arrived(header, bytes_of(number),
                     [&](Bytes, Bytes payload) { delivered.push_back(load<int>(payload.data())); });
  }
  EXPECT_EQ(delivered, sent);
}

}  // namespace
}  // namespace weft::matching
