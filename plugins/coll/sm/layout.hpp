// What lies in a communicator's shared memory: a Header, a Lane for each rank, and then a ring of bytes for each.
// All of it starts as zeros, and takes no memory until it is touched.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include <weft/framework/bytes.hpp>
#include <weft/host/host.hpp>

namespace weft::collective::sm {

inline constexpr std::size_t line_size = 64;
/// Cores fetch lines in twos, so what different ranks write is kept this far apart.
inline constexpr std::size_t apart = 2 * line_size;

inline constexpr std::size_t notes_per_lane = 64;
inline constexpr std::size_t ring_size = 512_KiB;
/// A rank is at most one step ahead of its own reading, so the slowest always finds room for this much.
inline constexpr std::size_t largest_post = ring_size / 4;

/// With just two ranks, each ring ends in trays. A tray belongs to whoever read it last, so it is written while its
/// lines are in the writer's own cache, and needs no word that it is free.
inline constexpr std::size_t trays_per_ring = 2;
inline constexpr std::size_t tray_size = 64_KiB;

/// A moment in a communicator's life: the number of a call, above the number of a step in it. It wraps around.
using Stamp = std::uint64_t;
inline constexpr Stamp one_call = Stamp{1} << 32;

constexpr bool is_before(Stamp one, Stamp other) noexcept { return static_cast<std::int64_t>(one - other) < 0; }

/// Which collective a rank takes a call to be, and with which root.
using Purpose = std::uint16_t;

/// What a rank posts in one step. A short payload travels in it, and any other in a ring.
struct alignas(apart) Note {
  static constexpr std::uint32_t within = ~std::uint32_t{0};
  static constexpr std::size_t room = apart - 24;

  struct Label {
    std::uint64_t size : 48;  ///< Of all that the rank gives to one reader in this call.
    std::uint64_t purpose : 16;
    std::uint32_t offset;       ///< Of the payload among the rings, or `within`.
    std::uint32_t stride : 31;  ///< From one reader's part of the payload to the next; 0 if they all read the same.
    std::uint32_t lent : 1;     ///< Whether each part is a Loan.
  };

  std::atomic<Stamp> stamp;  ///< Written last.
  Label label;
  std::array<std::byte, room> payload;
};
static_assert(sizeof(Note) == apart);

/// Written by one rank, except that whoever wakes it clears `awaited`.
struct Lane {
  /// The rank has no more use for notes from before this.
  alignas(apart) std::atomic<Stamp> finished;
  /// While it sleeps: one more than the rank that it waits for.
  alignas(apart) std::atomic<std::int32_t> awaited;
  std::atomic<std::int32_t> cpu;  ///< Where it last waited, if ranks outnumber cores.
  host::Doorbell::Address doorbell;
  std::array<Note, notes_per_lane> notes;
};

/// A few bytes that one of just two ranks trades with the other.
struct Token {
  std::atomic<std::uint64_t> mark;  ///< The number of the turn, above a byte for the size. Written last.
  std::uint64_t payload;
};

enum class Verdict : std::uint8_t { none, open, closed };

struct Header {
  alignas(apart) std::atomic<std::uint32_t> sleepers;
  std::atomic<Verdict> verdict;  ///< On whether the ranks use this memory.
  /// By the parity of the trade, and by rank. They share a line, so the rank that comes last finds the other's token in
  /// the fetch that lets it write its own.
  alignas(apart) std::array<std::array<Token, 2>, 2> tokens;
};

constexpr std::size_t rings_offset(std::size_t ranks) noexcept {
  constexpr std::size_t alignment = host::SharedFile::alignment;
  return (sizeof(Header) + ranks * sizeof(Lane) + alignment - 1) / alignment * alignment;
}

constexpr std::size_t memory_size(std::size_t ranks) noexcept { return rings_offset(ranks) + ranks * ring_size; }

}  // namespace weft::collective::sm
