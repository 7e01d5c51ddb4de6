#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include <weft/core/long_copy.hpp>

#include "layout.hpp"

namespace weft::btl::sm {

/// From this size on, copying a payload takes longer than all else that its record costs.
inline constexpr std::size_t long_payload = 2_KiB;

/// What recent records say of how the two ends of a path take turns. It changes only how bytes are best moved.
class Rhythm {
 public:
  /// Records written since the last drain began.
  std::uint64_t burst() const noexcept { return burst_; }
  /// Whether one of those came from the program, and not in answer to what was being read.
  bool expects_answer() const noexcept { return burst_ > written_while_reading_; }
  /// Whether each end waits for the other's record before it sends its own.
  bool alternates() const noexcept { return !crossing_; }

  /// How much of `rest` bytes the next piece should be. Each piece costs the reader two cache misses, but an idle
  /// reader waits for the whole of the first one.
  std::size_t piece_for(std::size_t rest) const noexcept {
    if (rest <= 24_KiB) return rest;
    if (streaming_ || long_ones_cross_ || rest > 512_KiB) return std::min(rest, chunk_size);
    // A loop reads more slowly than it writes, so the reader falls behind and the pieces can grow.
    if (copy_style == CopyStyle::loop) {
      return std::min(rest, std::clamp(std::bit_floor(written_ / 2), 16_KiB, chunk_size));
    }
    return rest > 64_KiB ? 32_KiB : 16_KiB;
  }

  // When both ends have much to send, each writes a turn's worth and then reads as much, so that few shuttles go round.

  bool has_written_a_turn() const noexcept { return written_ >= turn_size; }
  bool has_read_a_turn() const noexcept { return held_up_ && read_ >= turn_size; }

  void was_refused() noexcept { held_up_ = true; }
  void wrote() noexcept { ++burst_; }
  void wrote_long(std::size_t size, bool was_all) noexcept {
    written_ += size;
    streaming_ |= was_all;
    long_unanswered_ = true;
    held_up_ = false;
  }

  void began_reading() noexcept {
    burst_ = written_ = read_ = 0;
    streaming_ = false;
  }
  void ended_reading() noexcept { written_while_reading_ = burst_; }
  /// `crossed` says that the record's writer had not read all of this end's.
  void read(bool crossed) noexcept { crossing_ = crossed; }
  void read_long(std::size_t size, bool crossed) noexcept {
    read_ += size;
    if (std::exchange(long_unanswered_, false)) long_ones_cross_ = crossed;
  }

 private:
  static constexpr std::size_t turn_size = 256_KiB;

  std::uint64_t burst_ = 0;
  std::uint64_t written_while_reading_ = 0;
  bool crossing_ = false;
  bool long_ones_cross_ = false;
  bool long_unanswered_ = false;
  bool streaming_ = false;  // a long payload has gone out whole since the last drain
  bool held_up_ = false;
  std::size_t written_ = 0;  // in long payloads, since the last drain began
  std::size_t read_ = 0;
};

}  // namespace weft::btl::sm
