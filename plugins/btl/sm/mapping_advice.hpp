// Whether a buffer that the peer can map is best copied that way.
//
// One copy beats two as long as its lines stay where they are. But a buffer that its owner has just written is in that
// core's cache; once a peer has read it there, writing it again takes the lines back one by one, which costs more than
// the copy saved. So the reader tries whether a line that it read last time is still in its own cache.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <utility>

#include <weft/progress/progress.hpp>

#include "layout.hpp"

namespace weft::btl::sm {

class MappingAdvice {
 public:
  /// Each counts the tries in a row at which a reader found its line gone: the peer's, and this rank's.
  MappingAdvice(const std::atomic<std::uint8_t>& peers_misses, std::atomic<std::uint8_t>& own_misses) noexcept
      : peers_misses_(peers_misses), own_misses_(own_misses) {}

  /// For the owner. After each miss but the first, it lets twice as many messages go as fragments. Then it maps a few
  /// in a row, since the first only brings the lines to the reader.
  bool favours_mapping(std::size_t size) noexcept {
    if (size >= beyond_caches) return true;
    if (size < least_when_crowded && progress::crowded()) return false;
    const unsigned misses = std::min(peers_misses_.load(std::memory_order_relaxed), most_misses);
    if (misses <= 1 || ++since_mapping_ >= (1U << misses) + mapped_in_a_row) since_mapping_ = 0;
    return since_mapping_ < mapped_in_a_row;
  }

  /// For the reader, before it copies from the start of a mapped buffer.
  void before_reading(Bytes mapped) noexcept {
    if (mapped.size() < tried_byte + sizeof(Sample::word)) return;
    const std::byte* tried = &mapped[tried_byte];
    const std::uint8_t misses = own_misses_.load(std::memory_order_relaxed);
    const bool is_gone = (misses > 0 || ++reads_ % reads_per_try == 0) && !is_cached(*tried, mapped.size());
    const bool has_missed = (mapped.size() < beyond_own_cache && has_changed(tried)) || is_gone;
    const std::uint8_t now = has_missed ? std::min<std::uint8_t>(misses + 1, most_misses) : 0;
    if (now != misses) own_misses_.store(now, std::memory_order_relaxed);
  }

 private:
  struct Sample {
    const std::byte* place;
    std::uint64_t word;
  };

  static constexpr std::size_t beyond_own_cache = 512_KiB;
  static constexpr std::size_t beyond_caches = 32_MiB;
  /// The owner has to wait for the reader's turn on a core.
  static constexpr std::size_t least_when_crowded = 512_KiB;
  static constexpr std::uint8_t most_misses = 10;
  static constexpr unsigned mapped_in_a_row = 3;
  static constexpr unsigned reads_per_try = 8;
  /// Clear of any header that a program keeps at the start.
  static constexpr std::size_t tried_byte = 4_KiB;

  static bool is_cached(const volatile std::byte& byte, std::size_t size) noexcept {
    // The lines of a long buffer can at best be in the shared cache.
    const std::chrono::nanoseconds longer_than_a_hit(size < 256_KiB ? 25 : 85);
    const auto time_after_reading = [&] {
      [[maybe_unused]] const std::byte value = byte;
      return progress::Clock::now();
    };
    __sync_synchronize();  // or the first interval would include the wait for earlier stores
    const auto start = progress::Clock::now();
    const auto first = time_after_reading();
    const auto second = time_after_reading();
    return (first - start) - (second - first) < longer_than_a_hit;
  }

  /// A neighbouring core's cache can be too near for a clock to tell, but new contents cannot have been in this one.
  bool has_changed(const std::byte* place) noexcept {
    constexpr std::uintptr_t prime = 1021;
    const Sample now{place, load<std::uint64_t>(place)};
    const Sample last = std::exchange(samples_[reinterpret_cast<std::uintptr_t>(place) % prime % samples_.size()], now);
    return last.place == now.place && last.word != now.word;
  }

  const std::atomic<std::uint8_t>& peers_misses_;
  std::atomic<std::uint8_t>& own_misses_;
  unsigned since_mapping_ = 0;  // messages since such a row began
  unsigned reads_ = 0;
  std::array<Sample, 8> samples_{};
};

}  // namespace weft::btl::sm
