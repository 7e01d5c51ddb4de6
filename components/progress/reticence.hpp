// Where an answer comes back in the cache line that its question went in, a look that is too early takes the line from
// the peer that is about to write it, and costs both a further crossing. So such a wait begins by looking at nothing.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include <weft/progress/fence.hpp>
#include <weft/progress/source.hpp>

namespace weft::progress {

namespace detail {
extern bool answer_expected;
}

/// For a transport that has just sent in such a line.
inline void expect_answer_in_place() noexcept { detail::answer_expected = true; }

/// Learns how long to hold back, by timing a wait now and then in which it does not.
class Reticence {
 public:
  /// Begins a wait. `poll` says how many things have happened, and so does this.
  template <class Poll>
  std::size_t first_look(Poll poll) {
    if (++waits_ % timing_period == 0) return timed(poll);
    if (span_ > Clock::duration::zero()) {
      for (const Clock::time_point end = Clock::now() + span_; Clock::now() < end;) continue;
      stop_speculation();
    }
    return poll();
  }

  Clock::duration span() const noexcept { return span_; }

 private:
  static constexpr unsigned timing_period = 32;
  static constexpr unsigned most_timed_polls = 256;
  static constexpr Clock::duration clock_reading = std::chrono::nanoseconds(20);
  static constexpr Clock::duration longest = std::chrono::nanoseconds(500);

  template <class Poll>
  std::size_t timed(Poll poll) {
    const Clock::time_point start = Clock::now();
    std::size_t events = poll();
    const bool was_there = events > 0;
    for (unsigned polls = 1; events == 0 && polls < most_timed_polls; ++polls) events = poll();
    recent_[waits_ / timing_period % recent_.size()] = was_there ? Clock::duration::zero() : Clock::now() - start;
    // Under a half, so that two ranks that both hold back do not drive each other's spans up.
    span_ = std::min(std::ranges::min(recent_) * 9 / 20 - clock_reading, longest);
    return events;
  }

  unsigned waits_ = 0;
  Clock::duration span_{};
  std::array<Clock::duration, 4> recent_{};
};

}  // namespace weft::progress
