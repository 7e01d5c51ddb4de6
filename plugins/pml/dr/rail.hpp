#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include <weft/btl/transport.hpp>

#include "frame.hpp"

namespace weft::pml::dr {

using progress::Clock;
using Time = Clock::time_point;
using namespace std::chrono_literals;

/// How long an acknowledgement waits for data to ride on.
inline constexpr Clock::duration ack_delay = 250us;

/// One path to the peer, and when to doubt it.
///
/// Silence never makes data go again, since the peer may only be slow. It makes a probe go, and the echo tells what is
/// missing. Only a rail whose probes stay unanswered is given up, and it is then probed until it is back.
class Rail {
 public:
  Rail(btl::Path& its_path, std::size_t its_level) noexcept : path(&its_path), level(its_level) {}

  /// Starts the timer if it is not running, and says when the next probe is due.
  Time probe_time(Time now) noexcept {
    if (!probe_at_) probe_at_ = now + probe_interval();
    return *probe_at_;
  }
  void probe_at_once() noexcept { probe_at_ = Time{}; }

  /// A probe was sent, or at least offered to the path.
  void probed(Time now) noexcept {
    if (unanswered_++ == 0) doubted_since_ = now;
    probe_at_ = now + probe_interval();
  }

  /// Something that was sent on this rail has arrived.
  void confirmed() noexcept {
    proven = true;
    resets_ = 0;
    rest();
  }

  /// Stops the timer.
  void rest() noexcept {
    unanswered_ = 0;
    probe_at_.reset();
  }

  bool is_unresponsive(Time now) const noexcept {
    const Clock::duration patience = std::max<Clock::duration>(400ms, 8 * round_trip_) * (1U << std::min(resets_, 2U));
    return unanswered_ >= 3 && now - doubted_since_ >= patience;
  }

  /// Drops the connection, which gets the next one more time.
  void reset() {
    ++resets_;
    unanswered_ = 0;
    path->reset();
  }

  /// Times one thing at a time that is answered at once. Taking the place of an unanswered one is up to the caller.
  bool is_timing() const noexcept { return timed_.has_value(); }
  void time(Sequence its_serial, Time now) noexcept { timed_ = {its_serial, now}; }
  bool is_timing(Sequence its_serial) const noexcept { return timed_ && timed_->serial == its_serial; }

  /// The estimator of RFC 6298.
  void measure(Time now) noexcept {
    if (!timed_) return;
    const Clock::duration sample = now - timed_->sent;
    const bool first = round_trip_ == 0s;
    variation_ = first ? sample / 2 : (3 * variation_ + std::chrono::abs(sample - round_trip_)) / 4;
    round_trip_ = first ? sample : (7 * round_trip_ + sample) / 8;
    timed_.reset();
  }

  btl::Path* path;
  std::size_t level;  ///< 0 for the best transport's rails; the others are reserves.
  bool up = true;
  bool proven = false;       ///< It has worked at some time.
  std::string trouble;       ///< Why it is down.
  Sequence serial = 0;       ///< Counts what was sent on it, records and probes alike.
  std::size_t carrying = 0;  ///< Records that were last sent on it and are not acknowledged.
  std::size_t holds = 0;     ///< Records that its transport is reading in place.
  bool broken = false;       ///< Its path has answered `failed`.
  std::optional<Sequence> echo_owed;
  std::optional<Sequence> newest_arrived;  ///< By the acknowledgement that is being read.

 private:
  struct Timed {
    Sequence serial;
    Time sent;
  };

  Clock::duration probe_interval() const noexcept {
    const Clock::duration answer_time = round_trip_ == 0s ? 1ms : round_trip_ + 4 * variation_;
    const Clock::duration backed_off = (answer_time + 2 * ack_delay) * (1U << std::min(unanswered_ + 4 * resets_, 8U));
    return std::min<Clock::duration>(backed_off, 100ms);
  }

  std::optional<Time> probe_at_;
  Time doubted_since_;
  unsigned unanswered_ = 0;
  unsigned resets_ = 0;
  std::optional<Timed> timed_;
  Clock::duration round_trip_{};
  Clock::duration variation_{};
};

}  // namespace weft::pml::dr
