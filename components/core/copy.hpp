#pragma once

#include <cstddef>
#include <cstring>

#include <weft/core/long_copy.hpp>

namespace weft {

/// memcpy that makes no call for up to 32 bytes, and accepts null pointers with a size of 0.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  // Two fixed moves that overlap in the middle cover every size from one width to twice that.
  const auto both_ends = [&](std::size_t width) {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size > 32) {
    size > longest_short_run ? copy_long_run(to, from, size) : void(std::memcpy(to, from, size));
  } else if (size >= 8) {
    size > 16 ? both_ends(16) : both_ends(8);
  } else if (size >= 4) {
    both_ends(4);
  } else if (size > 0) {
    both_ends(1);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace weft
