#pragma once

#include <chrono>
#include <cstddef>

namespace weft::progress {

using Clock = std::chrono::steady_clock;

/// Something that needs polling: a transport, a PML, a collective in flight. Every call is made under the engine lock.
class Source {
 public:
  virtual ~Source() = default;

  /// Does what can be done without waiting, flush() included. Returns how many things happened, so that an idle caller
  /// can yield or sleep.
  virtual std::size_t poll() = 0;
  /// Sends what was held back after hold().
  virtual void flush() {}

  /// Turns readable when poll() has work, provided that prepare_to_sleep() came first; -1 if there is none. It is asked
  /// for once. A source with several descriptors gathers them in an epoll set of its own.
  virtual int descriptor() const { return -1; }
  /// Arranges to be woken and says how long the process may sleep at most: zero if there is work already, and
  /// `forever` if only the descriptor or another source can bring any. Room for a refused send counts as work.
  /// The default suits a source with nothing to wake it: naps that grow while it stays idle.
  virtual Clock::duration prepare_to_sleep() { return unwakeable; }
  /// Follows each prepare_to_sleep(), whether or not the process slept. Other threads may have called in between.
  virtual void woke() {}

  static constexpr Clock::duration forever = Clock::duration::max();
  static constexpr Clock::duration unwakeable = Clock::duration::min();
};

/// Says that output is being held back to share a system call. Every source is then flushed before a blocking call or
/// a wait returns, and within a millisecond in any case.
void hold() noexcept;

/// Limits for poll_within(). The shorter one is, the more often the helper's timer interrupts a busy program. Anything
/// longer than `soon` counts as housekeeping, and a spinning waiter may poll other sources first.
inline constexpr Clock::duration prompt = std::chrono::milliseconds(1);
inline constexpr Clock::duration soon = std::chrono::milliseconds(5);

/// Asks for a poll within `limit` even if the program makes no MPI call; a helper thread steps in if need be. The next
/// poll cancels the request, so a source that still has unfinished work asks again from poll().
void poll_within(Clock::duration limit = prompt) noexcept;

namespace detail {
extern const Source* standing_by;
extern bool stirred;
}  // namespace detail

/// For a source that is being polled and is idle: says that it can be passed over until stir(), hold() or an urgent
/// poll_within(), except in rounds. That keeps an idle poll short.
inline void stand_by(const Source& source) noexcept { detail::standing_by = &source; }
/// Has the next poll reach the sources that stand by.
inline void stir() noexcept { detail::stirred = true; }
/// Whether this poll is a round, and so the time for housekeeping. Rounds reach every source. They come with every few
/// thousand polls, every few milliseconds if the program polls that often, and after a sleep.
bool is_round() noexcept;

}  // namespace weft::progress
