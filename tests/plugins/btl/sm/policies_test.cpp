#include <memory>
#include <random>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "mapping_advice.hpp"
#include "rhythm.hpp"
#include "ring.hpp"
#include "shuttle.hpp"

namespace weft::btl::sm {
namespace {

/// Answers payloads from the pool until the path has added all the shuttles that it may, and gives their offsets.
std::set<std::size_t> earn_all(Shuttles& path) {
  std::set<std::size_t> offsets;
  for (std::size_t answer = 0; answer < 2 * shuttles; ++answer) {
    path.read_from_pool(shuttle_size);
    if (const auto room = path.room(shuttle_size)) {
      offsets.insert(room->first.offset);
      path.fill(shuttle_size, true);
    }
  }
  return offsets;
}

TEST(Ring, NoOldBytesPassForARecord) {
  const auto ring = std::make_unique<Ring>();
  RingWriter writer(*ring);
  RingReader reader(*ring);
  std::mt19937 random(1);
  for (int record = 0; record < 100'000; ++record) {
    const std::size_t slots = random() % 4 == 0 ? 1 : 2 * (1 + random() % max_record_lines);
    if (slots > 1 && writer.is_within_line()) {
      writer.end_line();
      reader.skip();
    }
    // The payload imitates the marks that its slots will be asked for on a later lap.
    for (std::size_t slot = 1; slot < slots; ++slot) {
      const Mark forged(writer.position() + slot + (1 + random() % 2) * ring_slots, {}, 8, 0);
      (&writer.next())[slot].mark.store(random() % 2 == 0 ? forged : Mark());
    }
    writer.publish(writer.next(), Mark(writer.position(), {}, 8, 0), slots);
    ASSERT_TRUE(reader.is_next(reader.next().mark.load())) << record;
    reader.advance(slots);
    ASSERT_FALSE(reader.is_next(reader.next().mark.load())) << record;
  }
}

TEST(Shuttles, OneWayTrafficGetsNone) {
  std::size_t unused = shuttles;
  Shuttles path(unused);
  for (int message = 0; message < 100; ++message) EXPECT_FALSE(path.room(shuttle_size));
}

TEST(Shuttles, ManyPathsShareThemWithoutOverlap) {
  std::size_t unused = shuttles;
  std::set<std::size_t> all;
  for (int peer = 0; peer < 20; ++peer) {
    Shuttles path(unused);
    const std::set<std::size_t> offsets = earn_all(path);
    EXPECT_LE(offsets.size(), shuttles / 3);
    for (const std::size_t offset : offsets) EXPECT_TRUE(all.insert(offset).second);
  }
  ASSERT_EQ(all.size(), shuttles);
  EXPECT_EQ(*all.begin(), pool_size);
  EXPECT_EQ(*all.rbegin() + shuttle_size, payloads_size);
}

TEST(Shuttles, APieceGoesWhereAsMuchWasJustRead) {
  std::size_t unused = 0;
  Shuttles path(unused);
  path.take({pool_size, true}, shuttle_size);
  path.take({pool_size + shuttle_size, true}, 4_KiB);
  EXPECT_EQ(path.room(1_MiB).value().first.offset, pool_size);
  EXPECT_EQ(path.room(5_KiB).value().first.offset, pool_size + shuttle_size);
}

TEST(Rhythm, PiecesAreSmallOnlyForAReaderThatWaits) {
  Rhythm rhythm;
  EXPECT_LT(rhythm.piece_for(chunk_size), chunk_size);
  for (const bool crossed : {true, false}) {
    rhythm.wrote_long(chunk_size, true);
    EXPECT_EQ(rhythm.piece_for(chunk_size), chunk_size);
    rhythm.began_reading();
    rhythm.read_long(chunk_size, crossed);
    EXPECT_EQ(rhythm.piece_for(chunk_size) == chunk_size, crossed);
  }
}

TEST(MappingAdvice, MissesMakeMappingRareButNeverEndIt) {
  std::atomic<std::uint8_t> peers_misses = 0;
  std::atomic<std::uint8_t> own_misses = 0;
  const auto mapped_of_2048 = [&](std::uint8_t misses, std::size_t size) {
    MappingAdvice advice(peers_misses, own_misses);
    peers_misses = misses;
    int mapped = 0;
    for (int message = 0; message < 2048; ++message) mapped += advice.favours_mapping(size) ? 1 : 0;
    return mapped;
  };
  EXPECT_EQ(mapped_of_2048(1, 1_MiB), 2048);
  EXPECT_EQ(mapped_of_2048(3, 1_MiB), 560);  // 3 of each 11
  EXPECT_EQ(mapped_of_2048(255, 1_MiB), 5);
  EXPECT_EQ(mapped_of_2048(255, 64_MiB), 2048);
}

TEST(MappingAdvice, ABufferThatKeepsChangingIsSeldomMapped) {
  std::atomic<std::uint8_t> misses = 0;
  MappingAdvice advice(misses, misses);
  std::vector<std::byte> buffer(64_KiB);
  int mapped = 0;
  for (int message = 0; message < 200; ++message) {
    std::ranges::fill(buffer, static_cast<std::byte>(message));
    if (!advice.favours_mapping(buffer.size())) continue;
    advice.before_reading(buffer);
    ++mapped;
  }
  EXPECT_GT(mapped, 2);
  EXPECT_LT(mapped, 16);
}

}  // namespace
}  // namespace weft::btl::sm
