#pragma once

#include <cstddef>

namespace weft {

enum class Intent : bool { reading, writing };

/// Asks for the cache lines of `size` bytes. Unless `start` is that of a line, the last may be left out.
template <Intent intent = Intent::reading>
[[gnu::always_inline]] inline void prefetch(const void* start, std::size_t size = 1) noexcept {
  constexpr std::size_t line = 64;
  for (std::size_t at = 0; at < size; at += line) {
    __builtin_prefetch(static_cast<const std::byte*>(start) + at, intent == Intent::writing);
    asm volatile("");  // GCC drops a function that only prefetches, as having no effect
  }
}

}  // namespace weft
