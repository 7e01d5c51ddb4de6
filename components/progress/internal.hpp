// What the files of this component share. All but the first two are called under the engine lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <poll.h>

#include <weft/progress/progress.hpp>

namespace weft::progress {

bool can_fence_threads() noexcept;

inline timespec to_timespec(Clock::duration span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), std::chrono::nanoseconds(span - seconds).count()};
}

// sources.cpp

/// Counts the program's polls, so that the helper can tell without the lock whether it is needed.
extern std::atomic<std::uint32_t> program_polls;
/// Polls even the sources that stand by. It is not counted.
std::size_t poll_all() noexcept;
/// Like poll(), for a wait. Mostly it polls only the source that all recent events came from.
std::size_t poll_likeliest(detail::Condition condition) noexcept;
/// Adds the descriptors to sleep on, and says for how long. `nap` is the limit for a source that cannot wake anyone.
Clock::duration prepare_sources(std::vector<pollfd>& descriptors, Clock::duration nap);
void wake_sources();

// waiting.cpp

bool has_sleepers() noexcept;
/// Wakes each sleeping thread whose condition holds.
void wake_satisfied() noexcept;
/// Makes the thread that sleeps on the sources' descriptors, if one does, look at them afresh.
void rouse_watcher() noexcept;
/// The helper's wait: sleeps until there is work or the program calls. Does nothing if other threads wait already.
/// Returns whether the helper is still needed.
bool watch_for_program(Clock::duration& nap);

// helper.cpp

/// The shortest limit given to poll_within() since the last poll; `forever` if there was none.
extern std::atomic<Clock::duration> wanted_within;
/// Starts the helper's timer if a poll is wanted sooner than it would fire.
void set_helper() noexcept;
/// Says that the program is polling, so that the helper need not wake to see.
void postpone_helper(Clock::time_point now) noexcept;

}  // namespace weft::progress
