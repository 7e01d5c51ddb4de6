#pragma once

#include <cstddef>
#include <cstring>

namespace weft {

/// memcpy that makes no call for up to 32 bytes, and accepts null pointers with a size of 0.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  // Two fixed moves that overlap in the middle cover every size from one width to twice that.
  const auto both_ends = [&](std::size_t width) {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size > 32) {
    std::memcpy(to, from, size);
  } else if (size >= 8) {
    size > 16 ? both_ends(16) : both_ends(8);
  } else if (size >= 4) {
    both_ends(4);
  } else if (size > 0) {
    both_ends(1);
    to[size / 2] = from[size / 2];
  }
}

/// memcpy for long runs that are in another core's cache, or bound for it. The string move takes whole lines without
/// first reading them, and keeps more misses in flight than a loop can.
inline void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
  std::memcpy(to, from, size);
#endif
}

}  // namespace weft
