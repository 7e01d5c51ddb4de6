// Whether a buffer that the peer can map is best copied that way.
//
// One copy beats two as long as its lines stay where they are. But a buffer that its owner has just written is in that
// core's cache; once a peer has read it there, writing it again takes the lines back one by one, which costs more than
// the copy saved. So the reader looks whether what it read last time has changed, and tries whether it is still in
// its own cache.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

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
    if (mapped.size() <= tried_bytes.back()) return;
    const Sample* last = recall(mapped.data());
    const std::uint8_t misses = own_misses_.load(std::memory_order_relaxed);
    const bool is_try = misses > 0 || ++reads_ % reads_per_try == 0;
    const bool is_gone = is_try && time_to_load(mapped) >= longer_than_a_hit(mapped.size(), last != nullptr);
    const Sample sample{mapped.data(), load<std::uint64_t>(&mapped[tried_bytes.front()])};
    const bool has_changed = last != nullptr && last->word != sample.word && mapped.size() < beyond_own_cache;
    samples_[++sampled_ % samples_.size()] = sample;
    const std::uint8_t now = is_gone || has_changed ? std::min<std::uint8_t>(misses + 1, most_misses) : 0;
    if (now != misses) own_misses_.store(now, std::memory_order_relaxed);
  }

 private:
  struct Sample {
    const std::byte* buffer;
    std::uint64_t word;
  };

  static constexpr std::size_t beyond_caches = 32_MiB;
  static constexpr std::size_t beyond_own_cache = 512_KiB;
  /// The owner has to wait for the reader's turn on a core.
  static constexpr std::size_t least_when_crowded = 512_KiB;
  static constexpr std::uint8_t most_misses = 10;
  static constexpr unsigned mapped_in_a_row = 3;
  static constexpr unsigned reads_per_try = 8;
  /// Several, since a clock may tick only every 10 ns. They are clear of any header that a program keeps at the start.
  static constexpr std::array<std::size_t, 4> tried_bytes{4096, 6400, 5248, 7552};

  /// The lines of a long buffer, or of one among many, can at best be in the shared cache.
  static progress::Clock::duration longer_than_a_hit(std::size_t size, bool was_read_lately) noexcept {
    return std::chrono::nanoseconds(size >= 256_KiB ? 85 : was_read_lately ? 11 : 25) * tried_bytes.size();
  }

  static progress::Clock::duration time_to_load(Bytes mapped) noexcept {
    const volatile std::byte* bytes = mapped.data();
    const volatile unsigned zero = 0;  // makes each load wait for the one before
    const auto time_after_loads = [&] {
      unsigned last = 0;
      for (const std::size_t at : tried_bytes) last = std::to_integer<unsigned>(bytes[at + (last & zero)]);
      return progress::Clock::now();
    };
    __sync_synchronize();  // or the first interval would include the wait for earlier stores
    const auto start = progress::Clock::now();
    const auto first = time_after_loads();
    const auto second = time_after_loads();
    return (first - start) - (second - first);
  }

  /// The newest sample of a buffer, or null.
  const Sample* recall(const std::byte* buffer) const noexcept {
    for (std::size_t age = 0; age < samples_.size(); ++age) {
      const Sample& sample = samples_[(sampled_ - age) % samples_.size()];
      if (sample.buffer == buffer) return &sample;
    }
    return nullptr;
  }

  const std::atomic<std::uint8_t>& peers_misses_;
  std::atomic<std::uint8_t>& own_misses_;
  unsigned since_mapping_ = 0;  // messages since such a row began
  unsigned reads_ = 0;
  std::array<Sample, 4> samples_{};  // of the last reads
  std::size_t sampled_ = 0;
};

}  // namespace weft::btl::sm
