// How this processor best copies long runs, above all those that are in another core's cache or bound for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <weft/framework/bytes.hpp>

namespace weft {

class Settings;

/// Which is the faster depends on the processor. Ranks need not agree.
enum class CopyStyle : std::uint8_t {
  /// The string move, which takes whole lines without first reading them, and keeps many misses in flight.
  string,
  /// A loop of vector moves. A reader also writes to each line that it is done with, since the next writer gets a line
  /// that way several times as fast as one that both cores have a copy of.
  loop,
};

bool is_available(CopyStyle style) noexcept;

extern CopyStyle copy_style;
/// Sets it from its parameter.
void choose_copy_style(const Settings& settings);

inline constexpr std::size_t longest_short_run = 2_KiB;

/// memmove for a run that is longer than that, within this core's own memory.
void copy_long_run(std::byte* to, const std::byte* from, std::size_t size) noexcept;
/// memcpy for such a run, to or from another core.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept;
/// The same, where the copy need not be cached. That spares a loop fetching the lines, or taking them from other cores.
void stream_past_caches(std::byte* to, const std::byte* from, std::size_t size) noexcept;

/// Takes a line out of other cores' caches by writing back one of its bytes, which none of them may be changing.
inline void claim_line(volatile std::byte& byte) noexcept {
  const std::byte value = byte;
  byte = value;
}
void claim_lines(WritableBytes spent) noexcept;

/// Lives while this core reads bytes that another has written and will write again. If the copy style wants that,
/// their lines get claimed: by stream_bytes() as it passes them, which is cheaper, or else at the end.
/// There is one at a time, under the engine lock.
class LastReading {
 public:
  explicit LastReading(WritableBytes bytes) noexcept {
    if (copy_style == CopyStyle::loop) unclaimed_ = bytes;
  }
  ~LastReading() {
    if (!unclaimed_.empty()) claim_lines(std::exchange(unclaimed_, {}));
  }
  LastReading(const LastReading&) = delete;
  LastReading& operator=(const LastReading&) = delete;

 private:
  friend void stream_bytes(std::byte* to, const std::byte* from, std::size_t size) noexcept;
  friend void stream_past_caches(std::byte* to, const std::byte* from, std::size_t size) noexcept;

  static WritableBytes unclaimed_;
};

}  // namespace weft
