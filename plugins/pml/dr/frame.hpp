// What dr puts in front of the engine's header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <isa-l/crc.h>

#include <weft/framework/bytes.hpp>

namespace weft::pml::dr {

/// Numbers records. It wraps, so only differences mean anything.
using Sequence = std::uint32_t;

/// The most records, and payload bytes, that can be unacknowledged.
inline constexpr Sequence window_records = 1024;
inline constexpr std::size_t window_bytes = 8_MiB;
inline constexpr std::size_t max_record_size = 256_KiB;

struct Frame {
  enum class Kind : std::uint8_t {
    record,  ///< One of the engine's fragments.
    part,    ///< A piece of one that the path would not take whole. A Part ends the header.
    ack,     ///< Only acknowledges. The payload has a bit for each record from `acknowledged` on, up to the last seen.
    probe,   ///< Asks for an echo on this rail. `sequence` is its serial there.
    echo,    ///< An ack that repeats a probe's serial.
  };
  enum Flag : std::uint8_t {
    loose = 1,   ///< May be delivered out of order.
    urgent = 2,  ///< The sender waits for the acknowledgement.
  };

  /// CRC32C of the payload's size and the rest of the header, which can so be trusted before the payload has come.
  std::uint32_t checksum;
  std::uint32_t payload_checksum;
  Sequence sequence;
  /// Every record before this one has arrived, and so has each of the next 32 whose bit is set in `selective`.
  Sequence acknowledged;
  std::uint32_t selective;
  Kind kind;
  std::uint8_t flags;
  std::uint8_t rail;
  std::uint8_t header_size;  ///< With this frame.
};

struct Part {
  std::uint32_t offset;
  std::uint32_t total;
};

inline std::uint32_t crc32c(Bytes bytes, std::uint32_t state = ~std::uint32_t{0}) noexcept {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return bytes.empty() ? state : crc32_iscsi(data, static_cast<int>(bytes.size()), state);
}

inline std::uint32_t checksum_of(Bytes header, std::size_t payload_size) noexcept {
  return crc32c(header.subspan(sizeof Frame::checksum), ~static_cast<std::uint32_t>(payload_size));
}

/// The frame of a header that is as its sender made it; nothing for a damaged one.
inline std::optional<Frame> verify(Bytes header, std::size_t payload_size) noexcept {
  if (header.size() < sizeof(Frame) || payload_size > max_record_size) return std::nullopt;
  const auto frame = load<Frame>(header.data());
  if (frame.header_size != header.size() || frame.checksum != checksum_of(header, payload_size)) return std::nullopt;
  return frame;
}

}  // namespace weft::pml::dr
