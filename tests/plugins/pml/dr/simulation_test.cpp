#include <cstdlib>

#include <gtest/gtest.h>

#include "network.hpp"

namespace weft::pml::dr::test {
namespace {

void add_bulk(Station& station, int messages, std::size_t size = 4000) {
  for (int message = 0; message < messages; ++message) station.add(Traffic::loose, true, size);
}

std::string run_schedule(unsigned seed) {
  World dice(seed * 2654435761U + 1);
  Shape shape{.rails_by_level = {1 + dice.below(3)}};
  if (dice.chance(0.3)) shape.rails_by_level.push_back(1);
  shape.traits = {.in_place_from = dice.chance(0.5) ? 512 : btl::never, .ordered = dice.chance(0.5)};
  if (dice.chance(0.3)) shape.largest_room = 300 + dice.below(700);
  if (dice.chance(0.5)) shape.first = -static_cast<Sequence>(dice.below(60));  // the numbers wrap

  Network network(seed + 1, shape);
  const auto rate = [&](double highest) {
    return dice.chance(0.6) ? highest * static_cast<double>(dice.below(100)) / 100 : 0;
  };
  for (const auto& cable : network.cables) {
    cable->faults = {rate(0.2), rate(0.2), rate(0.2), rate(0.3), rate(0.01)};
    cable->latency = 5us * (1 + dice.below(100));
  }
  for (std::size_t rail = 0; rail < network.a->cables.size(); ++rail) {
    if (dice.chance(0.25)) network.cut(rail, 10us * dice.below(200), 1ms * dice.below(3000));
  }
  for (Station* station : {network.a.get(), network.b.get()}) {
    for (std::size_t left = dice.below(dice.chance(0.01) ? 2500 : 60); left > 0; --left) {
      station->add(dice.chance(0.3) ? Traffic::loose : Traffic::ordered, dice.chance(0.3),
                   dice.below(dice.chance(0.8) ? 40 : 2000));
    }
    if (dice.chance(0.1)) station->away_until = network.world.now + 1ms * dice.below(2000);
  }
  return network.run();
}

/// WEFT_DR_SCHEDULES asks for more of them.
TEST(Simulation, EveryFragmentArrivesOnceIntactAndInOrder) {
  const char* asked = std::getenv("WEFT_DR_SCHEDULES");
  const unsigned long schedules = asked != nullptr ? std::strtoul(asked, nullptr, 10) : 4000;
  for (unsigned seed = 0; seed < schedules; ++seed) ASSERT_EQ(run_schedule(seed), "") << "broken with seed " << seed;
}

TEST(Simulation, DamageThatTheChecksumMissedWouldShow) {
  Network network(1, {});
  add_bulk(*network.a, 3);
  network.a->cables[0]->tamper = [](Cable::Packet& packet) {
    packet.payload[5] ^= std::byte{1};
    auto frame = load<Frame>(packet.header.data());
    frame.payload_checksum = crc32c(packet.payload);
    store(packet.header.data(), frame);
    store(packet.header.data(), checksum_of(packet.header, packet.payload.size()));
  };
  EXPECT_EQ(network.run(), "intact");
}

TEST(Simulation, ACorruptEarlyPieceIsTheOnlyOneSentAgain) {
  Network network(1, {});
  add_bulk(*network.a, 20);
  int packets = 0;
  network.a->cables[0]->tamper = [&](Cable::Packet& packet) {
    if (++packets == 2) std::swap(packet.payload[0], packet.payload[7]);
  };
  const Time start = network.world.now;
  EXPECT_EQ(network.run(), "");
  EXPECT_EQ(network.b->repairs(), Repairs{.damaged = 1});
  EXPECT_EQ(network.a->repairs(), Repairs{.resent = 1});
  EXPECT_LT(network.world.now - start, 1ms) << "the repair waited for a timer";
}

TEST(Simulation, ASlowReceiverGetsNothingTwice) {
  Network network(1, {});
  add_bulk(*network.a, 20);
  network.b->away_until = network.world.now + 300ms;
  EXPECT_EQ(network.run(), "");
  EXPECT_EQ(network.a->repairs(), Repairs{});
}

TEST(Simulation, AnEagerSendEndsWithoutItsReceiverAndCanStillBeRepaired) {
  Network network(1, {});
  for (int message = 0; message < 20; ++message) network.a->add(Traffic::ordered, true, 60'000);
  network.a->cables[0]->faults.corrupt = 0.5;
  network.b->away_until = network.world.now + 300ms;
  network.run_until(100us, [&] { return network.a->has_its_buffers_back(); });
  EXPECT_TRUE(network.a->has_its_buffers_back());
  EXPECT_EQ(network.run(), "");
  EXPECT_GT(network.a->repairs().resent, 0U);
}

TEST(Simulation, AnEagerSendDoesNotWaitForAFabricToLetGo) {
  Network network(1, {.traits = {.in_place_from = 512, .ordered = false}});
  network.a->add(Traffic::ordered, true, 60'000);
  network.cut(0, 0s, 100ms);
  network.run_until(100us, [&] { return network.a->has_its_buffers_back(); });
  EXPECT_TRUE(network.a->has_its_buffers_back());
  EXPECT_EQ(network.run(), "");
}

TEST(Simulation, PayloadsLandInPlaceOnlyOverASingleRail) {
  for (const std::size_t rails : {1, 2}) {
    Network network(1, {.rails_by_level = {rails}});
    add_bulk(*network.a, 20);
    EXPECT_EQ(network.run(), "");
    EXPECT_EQ(network.b->placed, rails == 1 ? 20U : 0U);
  }
}

TEST(Simulation, ALateReceiverIsNotTakenForDead) {
  Network network(1, {});
  add_bulk(*network.a, 20);
  network.b->away_until = network.world.now + 25s;
  EXPECT_EQ(network.run(), "");
  EXPECT_EQ(network.a->given_up_after, "");
}

TEST(Frames, OneOfNoKnownKindIsDamageThoughItsChecksumFits) {
  Network network(1, {.rails_by_level = {1}});
  Frame frame{.payload_checksum = crc32c({}), .kind = static_cast<Frame::Kind>(5), .header_size = sizeof(Frame)};
  frame.checksum = checksum_of(bytes_of(frame), 0);
  network.a->Channel::arrived(bytes_of(frame), {}, [](Bytes, Bytes) { ADD_FAILURE() << "it was delivered"; });
  EXPECT_EQ(network.a->repairs().damaged, 1);
}

TEST(Simulation, ARailIsLeftWithinASecondAndRejoins) {
  for (const std::vector<std::size_t>& rails : {std::vector<std::size_t>{2}, {1, 1}}) {
    Network network(1, {.rails_by_level = rails});
    const Time start = network.world.now;
    add_bulk(*network.a, 200);
    network.cut(0, 30us, 5s);
    EXPECT_EQ(network.run(), "");
    EXPECT_LT(network.world.now - start, 1s);

    network.run_until(7s, [&] { return network.a->rail_changes.size() == 2; });
    ASSERT_EQ(network.a->rail_changes.size(), 2U);
    EXPECT_TRUE(network.a->rail_changes.back().second);
    const std::size_t before = network.a->cables[0]->bytes_carried;
    add_bulk(*network.a, 20);
    EXPECT_EQ(network.run(), "");
    EXPECT_GE(network.a->cables[0]->bytes_carried - before, 10 * 4000U);
  }
}

TEST(Simulation, WithNoPathLeftThePeerIsGivenUpAfterTheTimeout) {
  Network network(1, {.rails_by_level = {1, 1}});
  const Time start = network.world.now;
  add_bulk(*network.a, 5);
  network.cut(0, 0s, 1h);
  network.cut(1, 0s, 1h);
  EXPECT_EQ(network.run(), "finished");
  EXPECT_EQ(network.a->given_up_after, "cable (it does not answer), cable (it does not answer)");
  EXPECT_GE(network.world.now - start, 30s);
  EXPECT_EQ(network.stores.blocks.in_use(), 0U);
}

}  // namespace
}  // namespace weft::pml::dr::test
