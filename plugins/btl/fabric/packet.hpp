// A packet is one message of the fabric library: a Signature, an Epoch unless that is 0, and then fragments, each
// behind its FragmentHead. The heads are short so that a small message stays within one cache line.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <weft/btl/transport.hpp>
#include <weft/core/list.hpp>

namespace weft::btl::fabric {

/// The sender's rank and `has_epoch`, xored with part of the job's secret. The libraries take messages from anyone,
/// such as a job that had this address before, but a stranger's signature comes out as no rank.
using Signature = std::uint64_t;
inline constexpr Signature has_epoch = Signature{1} << 32;

/// Counts the resets of a path, at either end. A library need not tell one end that the other has hung up.
using Epoch = std::uint32_t;

struct FragmentHead {
  std::uint32_t header_size : 8;
  std::uint32_t payload_size : 24;
};

inline constexpr std::size_t largest_payload = 8_MiB;
/// What a packet needs beside the payload of its only fragment.
inline constexpr std::size_t packet_overhead =
    sizeof(Signature) + sizeof(Epoch) + sizeof(FragmentHead) + max_header_size;

struct Fragment {
  Bytes header;
  std::size_t payload_size;
};

/// Takes a fragment's head and header off the front of `bytes`, if they are there.
inline std::optional<Fragment> take_header(Bytes& bytes) noexcept {
  if (bytes.size() < sizeof(FragmentHead)) return std::nullopt;
  const auto head = load<FragmentHead>(bytes.data());
  const Bytes rest = bytes.subspan(sizeof head);
  const std::size_t header_size = head.header_size;
  if (header_size == 0 || header_size > max_header_size || header_size > rest.size()) return std::nullopt;
  bytes = rest.subspan(header_size);
  return Fragment{rest.first(header_size), head.payload_size};
}

/// Anything handed to the library that completes later. It never moves.
struct Operation {
  enum class Kind : std::uint8_t { send, receive, transfer };

  explicit Operation(Kind what) noexcept : kind(what) {}

  /// The library's to write in meanwhile. It comes first, so its address is the operation's.
  std::array<void*, 8> scratch{};
  Kind kind;
};

class Link;

/// An outgoing packet and its buffer.
struct Packet : Operation, Listed<> {
  Packet(std::byte* buffer, void* registered) noexcept
      : Operation(Kind::send), data(buffer), registration(registered) {}

  std::byte* const data;
  /// What Endpoint::register_packets said of the buffer.
  void* const registration;
  std::size_t size = 0;
  Link* link = nullptr;
  /// The payload of its only fragment, if that was left in the caller's memory.
  Bytes in_place;
  /// Set once that caller has been told to expect a completion.
  Completion* sent = nullptr;
};

}  // namespace weft::btl::fabric
