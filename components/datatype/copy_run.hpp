#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/core/copy.hpp>
#include <weft/core/long_copy.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::datatype {

/// Whose cache the packed bytes are in, or are bound for. It changes only how they are best moved.
enum class Sharing : std::uint8_t {
  this_core,
  other_core,
  no_core,  ///< As other_core, but the copy need not be cached: many will read it, or nobody soon.
};

[[gnu::always_inline]] inline void copy_run(std::byte* to, const std::byte* from, std::size_t size,
                                            Sharing sharing) noexcept {
  if (size <= longest_short_run || sharing == Sharing::this_core) return copy_bytes(to, from, size);
  sharing == Sharing::no_core ? stream_past_caches(to, from, size) : stream_bytes(to, from, size);
}

}  // namespace weft::datatype
