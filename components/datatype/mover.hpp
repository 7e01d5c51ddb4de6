#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/core/instruction_set.hpp>

namespace weft::datatype {

enum class Direction : std::uint8_t { pack, unpack };

/// Up to 64 bytes of memory, of which one vector move takes those in the mask.
struct Window {
  static constexpr std::size_t width = 64;

  std::ptrdiff_t offset;
  std::uint64_t mask;
  std::size_t start;  // among the packed bytes of its layout
};

/// The copy loops of one direction and instruction set. None touches a byte but those that it moves.
struct Mover {
  void (*run)(std::byte* memory, std::byte* packed, std::size_t size) noexcept;

  /// `count` runs of one width, evenly spaced on both sides.
  void (*strided)(std::byte* memory, std::ptrdiff_t stride, std::byte* packed, std::size_t packed_stride,
                  std::size_t width, std::size_t count) noexcept;

  /// Runs of one width, at any offsets, in each of `count` records.
  void (*indexed)(std::byte* memory, std::ptrdiff_t stride, std::byte* packed, std::span<const std::ptrdiff_t> offsets,
                  std::size_t width, std::size_t count) noexcept;

  /// Runs at any offsets, each as long as the step from its start to the next.
  void (*ragged)(std::byte* memory, std::span<const std::ptrdiff_t> offsets, std::byte* packed,
                 const std::size_t* starts) noexcept;

  /// The same windows of `count` records. Null without masked moves.
  void (*windowed)(std::byte* memory, std::ptrdiff_t stride, std::byte* packed, std::span<const Window> windows,
                   std::size_t count) noexcept;
};

const Mover& find_mover(Direction direction, InstructionSet set = best_instruction_set()) noexcept;

}  // namespace weft::datatype
