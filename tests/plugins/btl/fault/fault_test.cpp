#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <weft/conformance/rig.hpp>
#include <weft/fault/schedule.hpp>
#include <weft/framework/catalog.hpp>

namespace weft::btl::fault {
namespace {

using namespace std::chrono_literals;

constexpr int sent_count = 4000;

struct Arrival {
  int header;
  int payload;
  Time when;

  bool operator==(const Arrival&) const = default;
};

/// Sends the numbers from 0, each as both header and payload, one every microsecond.
std::vector<Arrival> run(const Faults& faults, std::uint64_t seed = 1, std::uint64_t stream = 0) {
  Channel channel(faults, Dice(seed, stream));
  std::vector<Arrival> arrivals;
  const auto release = [&](Time now) {
    channel.release(now, [&](Bytes header, Bytes payload) {
      arrivals.push_back({load<int>(header.data()), load<int>(payload.data()), now});
    });
  };
  for (int number = 0; number < sent_count; ++number) {
    channel.put(bytes_of(number), bytes_of(number), number * 1us);
    release(number * 1us);
  }
  while (!channel.empty()) release(std::max<Time>(channel.next_due(), sent_count * 1us));
  return arrivals;
}

std::vector<int> numbers(const std::vector<Arrival>& arrivals) {
  std::vector<int> result(arrivals.size());
  std::ranges::transform(arrivals, result.begin(), &Arrival::header);
  return result;
}

std::vector<int> all_in_order() {
  std::vector<int> result(sent_count);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

Time lateness(const Arrival& arrival) { return arrival.when - arrival.header * 1us; }

TEST(Channel, WithoutFaultsPassesEverythingAtOnce) {
  const auto arrivals = run({});
  EXPECT_EQ(numbers(arrivals), all_in_order());
  EXPECT_EQ(lateness(std::ranges::max(arrivals, {}, lateness)), 0ns);
}

TEST(Channel, DependsOnItsSeedAndStreamAlone) {
  const Faults faults{.drop = 0.1, .duplicate = 0.1, .reorder = 0.1, .delay = 0.1, .corrupt = 0.1};
  EXPECT_EQ(run(faults, 7, 1), run(faults, 7, 1));
  EXPECT_NE(run(faults, 7, 1), run(faults, 8, 1));
  EXPECT_NE(run(faults, 7, 1), run(faults, 7, 2));
}

TEST(Channel, DropsAndDuplicatesAtTheirRates) {
  EXPECT_NEAR(run({.drop = 0.25}).size(), 0.75 * sent_count, 0.03 * sent_count);
  EXPECT_NEAR(run({.duplicate = 0.25}).size(), 1.25 * sent_count, 0.03 * sent_count);
  EXPECT_TRUE(run({.drop = 1}).empty());
}

TEST(Channel, CorruptsHeadersAndPayloadsAlike) {
  const auto arrivals = run({.corrupt = 1});
  int bad_headers = 0;
  for (int number = 0; number < sent_count; ++number) {
    const Arrival& arrival = arrivals.at(number);
    ASSERT_NE(arrival.header == number, arrival.payload == number);
    bad_headers += arrival.header != number ? 1 : 0;
  }
  EXPECT_NEAR(bad_headers, 0.5 * sent_count, 0.03 * sent_count);
}

TEST(Channel, DelaysWithinTheLimitAndKeepsOrder) {
  const auto arrivals = run({.delay = 0.01, .max_delay = 50us});
  EXPECT_EQ(numbers(arrivals), all_in_order());
  const Time worst = lateness(std::ranges::max(arrivals, {}, lateness));
  EXPECT_GT(worst, 25us);
  EXPECT_LE(worst, 51us);
}

TEST(Channel, ReordersWithoutLoss) {
  for (const double rate : {0.1, 1.0}) {
    std::vector<int> arrived = numbers(run({.reorder = rate}));
    EXPECT_EQ(arrived == all_in_order(), rate == 1.0) << "only a fragment that is not set aside can overtake";
    std::ranges::sort(arrived);
    EXPECT_EQ(arrived, all_in_order());
  }
}

TEST(Cutter, CutsAndRestores) {
  Cutter cutter({.rate = 1, .length = 3us, .after = 2}, Dice(1, 0));
  std::string carried;
  for (int now = 0; now < 10; ++now) carried += cutter.carries(now * 1us) ? '+' : '.';
  EXPECT_EQ(carried, "++...++...");
}

/// The plugin, around shared memory.
struct Faulty {
  using Values = decltype(Sources::mca);

  static Values around_sm(Values values) {
    values.emplace_back("btl_fault_transport", "sm");
    return values;
  }

  explicit Faulty(const Values& values)
      : catalog({.mca = around_sm(values), .isolated = true}),
        rig([this](Job& job) { return open_transport("fault", catalog.settings(), job); }, 30s) {}

  Catalog catalog;
  conformance::Rig rig;
};

TEST(FaultTransport, RunsOnlyWhenNamed) {
  const Catalog catalog({.isolated = true});
  EXPECT_FALSE(catalog.plugin("btl", "fault").left_out.empty());
}

TEST(FaultTransport, RefusesToWrapItself) {
  EXPECT_THROW(Catalog({.mca = {{"btl_fault_transport", "fault"}}, .isolated = true}), Error);
}

TEST(FaultTransport, OffersNoWayRoundTheFaults) {
  const Traits traits = Faulty(Faulty::Values{{"btl_fault_reorder", "0.1"}}).rig.link().path.traits;
  EXPECT_FALSE(traits.ordered);
  EXPECT_FALSE(traits.shared_memory);
  EXPECT_EQ(traits.remote_access, RemoteAccess::none);
  EXPECT_TRUE(Faulty(Faulty::Values{{"btl_fault_delay", "0.1"}}).rig.link().path.traits.ordered);
}

TEST(FaultTransport, DamagesWhatArrives) {
  Faulty faulty(Faulty::Values{{"btl_fault_corrupt", "1"}});
  const conformance::Link link = faulty.rig.link();
  link.send(conformance::Start::copy, 24, 100);
  faulty.rig.poll_until("the fragment", [&] { return !link.to.delivered.empty(); });
  EXPECT_NE(link.to.delivered, link.to.owed);
}

TEST(FaultTransport, LosesWhatACutRailIsGiven) {
  Faulty faulty({{"btl_fault_cut", "1"}, {"btl_fault_cut_after", "3"}, {"btl_fault_cut_for", "0s"}});
  const conformance::Link link = faulty.rig.link();
  for (int count = 0; count < 5; ++count) link.send(conformance::Start::copy, 24, 8);
  faulty.rig.poll_until("the fragments", [&] { return link.to.delivered.size() >= 4; });
  link.to.owed.erase(link.to.owed.begin() + 3);
  EXPECT_EQ(link.to.delivered, link.to.owed);
}

}  // namespace
}  // namespace weft::btl::fault
