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

  /// CRC32C of the rest of the header, the payload, and then the fields below.
  std::uint32_t checksum;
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

inline std::uint32_t crc32c(Bytes bytes, std::uint32_t state) noexcept {
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return bytes.empty() ? state : crc32_iscsi(data, static_cast<int>(bytes.size()), state);
}

/// The part of a checksum that stays the same when a record is sent again.
inline std::uint32_t checksum_of_content(Bytes inner_header, Bytes payload) noexcept {
  constexpr std::uint32_t start = ~std::uint32_t{0};
  // A call costs as much as a kilobyte, and small fragments mostly lie in one piece.
  if (inner_header.data() + inner_header.size() == payload.data()) {
    return crc32c({inner_header.data(), inner_header.size() + payload.size()}, start);
  }
  return crc32c(payload, crc32c(inner_header, start));
}

inline std::uint32_t checksum_of(const Frame& frame, std::uint32_t content) noexcept {
  return crc32c(bytes_of(frame).subspan(sizeof frame.checksum), content);
}

/// The frame of a fragment that is as its sender made it; nothing for a damaged one.
inline std::optional<Frame> verify(Bytes header, Bytes payload) noexcept {
  if (header.size() < sizeof(Frame) || payload.size() > max_record_size) return std::nullopt;
  const auto frame = load<Frame>(header.data());
  const std::uint32_t content = checksum_of_content(header.subspan(sizeof frame), payload);
  if (frame.checksum != checksum_of(frame, content) || frame.header_size != header.size()) return std::nullopt;
  return frame;
}

}  // namespace weft::pml::dr
