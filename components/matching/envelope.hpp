#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include <weft/core/channel.hpp>
#include <weft/core/ranks.hpp>

namespace weft::matching {

/// What a message is matched by. As a receive's pattern it may hold any_source and any_tag.
struct Envelope {
  std::uint64_t context;
  std::int32_t source;
  std::int32_t tag;

  bool operator==(const Envelope&) const = default;

  Channel channel() const noexcept { return static_cast<Channel>(context & 1); }

  bool accepts(Envelope message) const noexcept {
    return context == message.context && (source == message.source || source == any_source) &&
           (tag == message.tag || tag == any_tag);
  }
};

/// In one store, so that a copy of it need not wait until several have left the processor.
inline void store_whole(Envelope& to, Envelope envelope) noexcept {
  using Words [[gnu::vector_size(sizeof(Envelope))]] = std::uint64_t;
  const std::array<std::int32_t, 2> rest{envelope.source, envelope.tag};
  const Words words{envelope.context, std::bit_cast<std::uint64_t>(rest)};
  std::memcpy(&to, &words, sizeof to);
}

/// Which fields of a pattern are wildcards: one bit for the source and one for the tag.
using Shape = unsigned;
inline constexpr Shape shapes = 4;

inline Shape shape_of(Envelope pattern) noexcept {
  return (pattern.source == any_source ? 1U : 0U) | (pattern.tag == any_tag ? 2U : 0U);
}

/// The one pattern of this shape that accepts `message`.
inline Envelope pattern_for(Envelope message, Shape shape) noexcept {
  return {message.context, (shape & 1U) != 0 ? any_source : message.source, (shape & 2U) != 0 ? any_tag : message.tag};
}

}  // namespace weft::matching
