// What lies in shared memory. Each rank's file holds its Home, and then a Pair for each higher rank.
// All of it starts as zeros, and takes no memory until it is touched.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/btl/transport.hpp>
#include <weft/host/host.hpp>

namespace weft::btl::sm {

inline constexpr std::size_t line_size = 64;
/// Cores fetch lines in twos, so what different ranks write is kept this far apart.
inline constexpr std::size_t apart = 2 * line_size;

inline constexpr std::size_t slot_size = line_size / 2;
inline constexpr std::size_t ring_lines = 256;
inline constexpr std::size_t ring_slots = 2 * ring_lines;
/// Up to this length, a record that is waited for is faster than one with its payload elsewhere.
inline constexpr std::size_t short_record_lines = 7;
inline constexpr std::size_t max_record_lines = 20;
inline constexpr std::size_t chunk_size = 64_KiB;
inline constexpr std::size_t chunks = 32;
inline constexpr std::size_t pool_size = chunks * chunk_size;
inline constexpr std::size_t shuttle_size = 64_KiB;
inline constexpr std::size_t shuttles = 48;
inline constexpr std::size_t payloads_size = pool_size + shuttles * shuttle_size;
inline constexpr std::size_t max_ranks = std::size_t{1} << 20;

constexpr std::size_t lines_for(std::size_t bytes) noexcept { return (bytes + line_size - 1) / line_size; }

/// Where a payload lies that is not in its record: in the writer's Home, or in the reader's.
struct Place {
  std::size_t offset;
  bool is_readers;
};

/// The first word of a record, written last. The header follows it, and then the payload unless that has a Place.
/// It is put together in a register: a wide load of narrow stores would wait for every cache miss before them.
class Mark {
 public:
  /// What a writer says of itself in every record.
  class Signature {
   public:
    Signature() = default;
    Signature(bool upward, std::uint64_t records_read) noexcept : bits_(Upward::of(upward) | Read::of(records_read)) {}

   private:
    friend Mark;
    std::uint64_t bits_ = 0;
  };

  Mark() = default;
  /// `position` counts slots since the ring began. For the baton it is that of the ring record that comes after it.
  Mark(std::uint64_t position, Signature writer, std::size_t header_size, std::size_t payload_size) noexcept
      : bits_(stamp(position) | writer.bits_ | header_size << HeaderSize::first | payload_size << PayloadSize::first) {}

  /// `hands_over` gives the reader the shuttle that the place is in.
  Mark placed(Place place, bool hands_over) const noexcept {
    return Mark(bits_ | Placed::of(true) | HandsOver::of(hands_over) | IsReaders::of(place.is_readers) |
                Line::of(place.offset / line_size));
  }

  /// For a record that takes one slot, where others take whole lines. With no header it only ends its line.
  Mark in_one_slot() const noexcept { return Mark(bits_ | OneSlot::of(true)); }

  bool takes_one_slot() const noexcept { return OneSlot::in(bits_) != 0; }
  bool is_at(std::uint64_t position) const noexcept { return (bits_ & stamp(~std::uint64_t{0})) == stamp(position); }
  /// Whether it is_at() this slot on any lap of the ring.
  bool is_ever_at(std::size_t slot) const noexcept { return (bits_ & stamp(ring_slots - 1)) == stamp(slot); }
  bool is_upward() const noexcept { return Upward::in(bits_) != 0; }
  /// Whether its writer had yet to read some of this many records. It may miss that, so it is only a hint.
  bool crossed(std::uint64_t records) const noexcept { return Read::of(Read::in(bits_) ^ records) != 0; }
  bool is_placed() const noexcept { return Placed::in(bits_) != 0; }
  bool hands_over() const noexcept { return HandsOver::in(bits_) != 0; }
  std::size_t header_size() const noexcept { return HeaderSize::in(bits_); }
  std::size_t payload_size() const noexcept { return PayloadSize::in(bits_); }
  Place place() const noexcept { return {Line::in(bits_)*line_size, IsReaders::in(bits_) != 0}; }

 private:
  template <unsigned first_bit, unsigned width>
  struct Field {
    static constexpr unsigned first = first_bit;
    static constexpr std::uint64_t largest = (std::uint64_t{1} << width) - 1;
    static constexpr std::uint64_t of(std::uint64_t value) noexcept { return (value & largest) << first; }
    static constexpr std::uint64_t in(std::uint64_t bits) noexcept { return bits >> first & largest; }
  };
  using Position = Field<0, 11>;
  using Written = Field<11, 1>;  // so that no mark is 0, which is an empty line
  using Upward = Field<12, 1>;
  using Placed = Field<13, 1>;
  using HandsOver = Field<14, 1>;
  using IsReaders = Field<15, 1>;
  using HeaderSize = Field<16, 8>;
  using PayloadSize = Field<24, 17>;
  using Line = Field<41, 17>;
  using Read = Field<58, 5>;
  using OneSlot = Field<63, 1>;
  static_assert(Position::largest > 2 * ring_slots && HeaderSize::largest >= max_header_size &&
                PayloadSize::largest >= std::max(chunk_size, shuttle_size) &&
                Line::largest >= lines_for(payloads_size));

  static constexpr std::uint64_t stamp(std::uint64_t position) noexcept {
    return Position::of(position) | Written::of(true);
  }

  explicit Mark(std::uint64_t bits) noexcept : bits_(bits) {}

  std::uint64_t bits_ = 0;
};

/// Half a cache line. In a burst, two small records share a line, and so the time that it takes to cross.
struct alignas(slot_size) Slot {
  std::atomic<Mark> mark;
  std::array<std::byte, slot_size - sizeof(Mark)> rest;

  std::byte* body() noexcept { return reinterpret_cast<std::byte*>(this) + sizeof(Mark); }
};
static_assert(std::atomic<Mark>::is_always_lock_free && sizeof(Slot) == slot_size);

/// Records from one rank to another.
struct Ring {
  /// Whether the reader polls this ring. If not, the writer knocks at its Home after each record.
  alignas(apart) std::atomic<bool> watched;
  std::atomic<std::uint8_t> mapped_misses;  ///< The reader's, for MappingAdvice.
  alignas(apart) std::atomic<std::uint64_t> slots_read;
  std::atomic<std::uint64_t> records_read;  ///< Those in the baton too.
  /// Set by a writer that sleeps until those move.
  std::atomic<bool> room_wanted;
  /// A record that starts near the end runs on into the extra lines, so that it is never split.
  alignas(apart) std::array<Slot, ring_slots + 2 * max_record_lines> slots;
};

struct Pair {
  /// A line for one record in either direction; whoever read it last may write it. An answer that goes back in the
  /// line that its question came in saves a third of the time that two lines take.
  alignas(apart) std::array<Slot, 2> baton;
  Ring upward;  ///< From the lower rank to the higher.
  Ring downward;
};
static_assert(sizeof(Pair) <= host::SharedFile::alignment);

struct Home {
  alignas(apart) std::atomic<bool> knocked;
  std::atomic<bool> asleep;
  /// A bit for each rank that has knocked.
  alignas(apart) std::array<std::atomic<std::uint64_t>, max_ranks / 64> knockers;
  /// The owner's larger payloads: the pool for all its peers, and then its shuttles.
  alignas(4_KiB) std::array<std::byte, payloads_size> payloads;
};

constexpr std::size_t pair_offset(Peer higher) noexcept {
  constexpr std::size_t slot = host::SharedFile::alignment;
  return (sizeof(Home) / slot + 1 + static_cast<std::size_t>(higher)) * slot;
}

/// What a rank publishes.
struct Address {
  host::Neighbourhood neighbourhood;
  host::SharedFile::Address file;
  host::Doorbell::Address doorbell;
  std::uint16_t heavy_fence;  ///< Whether it can use one, and be reached by one.
};

}  // namespace weft::btl::sm
