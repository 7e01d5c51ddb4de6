// The headers that the engine puts on fragments, in the host's byte order. None holds a pointer.
//
//   inline, eager   Whole or Brief
//   eager           Opening, Continuation...                       and, if synchronous, <- done
//   rendezvous      Opening, <- pull, Data...
//   get             Opening with a key, <- done
//   put             Opening, <- pull with a key, placed
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <weft/btl/transport.hpp>
#include <weft/framework/error.hpp>
#include <weft/matching/envelope.hpp>

namespace weft::pml::wire {

/// Ranks compare this at start-up.
inline constexpr std::uint32_t version = 3;

/// Names a transfer at one of its ends. Never used twice, so a late fragment finds nothing.
using Ticket = std::uint64_t;

enum class Type : std::uint8_t {
  // These keep their order.
  whole,
  brief,
  opening,
  continuation,
  withdraw,  ///< Asks the receiver to drop a message that is still unmatched.
  credit,    ///< Allows `length` more eager bytes. With 0: expect none for now.
  // These need not.
  data,
  pull,       ///< Asks the sender for a range of a matched message.
  placed,     ///< The range has been put.
  done,       ///< The receiver needs no more of the sender.
  withdrawn,  ///< The message was dropped.
  hail,       ///< Means nothing, but makes the link connect.
};

enum Flag : std::uint8_t {
  sequenced = 1 << 0,    ///< `sequence` is set, because this fragment could be overtaken.
  synchronous = 1 << 1,  ///< Answer `done` on matching.
  rendezvous = 1 << 2,   ///< All but this fragment's payload has to be asked for.
  keyed = 1 << 3,        ///< A btl::Key for `rail` follows the header.
  mapped = 1 << 4,       ///< The keyed memory is reached by plain copies.
  puts = 1 << 5,         ///< The sender would rather put than send fragments.
  funded = 1 << 6,       ///< A mapped message paid for as an eager one: fetch it at once, matched or not.
  model = 1 << 7,        ///< Briefs that follow are like this Whole.
};

struct Common {
  Type type;
  std::uint8_t flags = 0;
  std::uint16_t rail = 0;
  std::uint32_t sequence = 0;
};

struct Whole {
  Common common{Type::whole};
  matching::Envelope envelope;
};

/// A Whole with the context and source of the last one that was a `model`.
struct Brief {
  Type type = Type::brief;
  std::array<std::uint8_t, 3> number{};  ///< Zeros, or the flag `sequenced` and above it the low bits of a sequence.
  std::int32_t tag;
};

// Field by field, since copying a header that has just been put together would stall on its narrow stores.

inline void write(std::byte* to, const Brief& header) noexcept {
  store(to, Common{Type::brief});
  store(to + offsetof(Brief, tag), header.tag);
}

inline void write(std::byte* to, const Whole& header) noexcept {
  store(to, Common{Type::whole});
  store(to + offsetof(Whole, common.flags), header.common.flags);
  store(to + offsetof(Whole, envelope.context), header.envelope.context);
  store(to + offsetof(Whole, envelope.source), header.envelope.source);
  store(to + offsetof(Whole, envelope.tag), header.envelope.tag);
}

/// A Common, as one word.
inline void write(std::byte* to, Type type, std::uint8_t flags, std::uint16_t rail) noexcept {
  static_assert(std::endian::native == std::endian::little);
  store(to, static_cast<std::uint64_t>(type) | std::uint64_t{flags} << 8 | std::uint64_t{rail} << 16);
}

/// Likewise for any header, since all are made of whole words.
inline void copy_by_words(std::byte* to, Bytes header) noexcept {
  for (std::size_t at = 0; at < header.size(); at += sizeof(std::uint64_t)) {
    store(to + at, load<std::uint64_t>(&header[at]));
    asm("");  // keeps the loop from becoming a memcpy
  }
}

struct Opening {
  Common common{Type::opening};
  matching::Envelope envelope;
  std::uint64_t size;
  Ticket sender;
};

/// More of the eager message that was opened last.
struct Continuation {
  Common common{Type::continuation};
};

struct Data {
  Common common{Type::data};
  Ticket receiver;
  std::uint64_t offset;
};

/// The start of a Control, which is all that `done` needs. Two such records share a cache line.
struct Done {
  Common common{Type::done};
  Ticket sender;
};

struct Control {
  Common common;
  Ticket sender = 0;
  Ticket receiver = 0;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
};

/// A header with room for a key, which is sent only if the header says `keyed`, and less its trailing zeros.
template <class Header>
struct MaybeKeyed {
  Header header;
  btl::Key key;

  Bytes bytes() const noexcept {
    constexpr std::size_t word = sizeof(std::uint64_t);
    std::size_t length = (header.common.flags & keyed) != 0 ? sizeof key : 0;
    while (length > 0 && load<std::uint64_t>(&key.bytes[length - word]) == 0) length -= word;
    return bytes_of(*this).first(sizeof header + length);
  }
};
static_assert(sizeof(MaybeKeyed<Opening>) <= btl::max_header_size);

/// The largest message that may come unasked, whatever a transport's eager limit is.
inline constexpr std::size_t max_eager_size = 64_MiB;

/// What a message costs in credit beyond its payload, so that empty ones are bounded too.
inline constexpr std::size_t envelope_cost = 128;

/// The credit that a message takes. A rendezvous with no payload in its first fragment is free, and so can always go.
constexpr std::size_t cost_of(std::uint8_t flags, std::size_t size, std::size_t first_payload) noexcept {
  return (flags & (rendezvous | funded)) == rendezvous ? first_payload : size + envelope_cost;
}

/// A peer sent something that no correct one would.
class Violation : public Error {
  using Error::Error;
};

inline void require(bool holds, const char* otherwise) {
  if (!holds) [[unlikely]] {
    throw Violation("{}", otherwise);
  }
}

/// The `Part` that stands `offset` bytes into a header.
template <class Part>
Part read(Bytes header, std::size_t offset = 0) {
  require(header.size() >= offset + sizeof(Part), "a header is too short");
  return load<Part>(header.data() + offset);
}

/// The key that takes up a header from `offset` on.
inline btl::Key read_key(Bytes header, std::size_t offset) {
  btl::Key key{};
  require(header.size() - offset <= sizeof key, "a key is too long");
  std::ranges::copy(header.subspan(offset), key.bytes.begin());
  return key;
}

}  // namespace weft::pml::wire
