#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "frame.hpp"
#include "rail.hpp"

namespace weft::pml::dr {

/// The records that have come since the peer was last told, and how long the telling can wait for data to ride on.
class Debt {
 public:
  void add(std::size_t payload_size, bool urgent) noexcept {
    ++records_;
    bytes_ += payload_size;
    urgent_ |= urgent || records_ >= window_records / 4 || bytes_ >= window_bytes / 4;
  }

  bool is_urgent() const noexcept { return urgent_; }

  /// Starts the timer if there is a debt and it is not running.
  bool is_due(Time now) noexcept {
    if (records_ == 0) return false;
    if (!due_at_) due_at_ = now + ack_delay;
    return urgent_ || now >= *due_at_;
  }

  /// When to ask again. What is overdue found no room on its path, and has to wait for that.
  Time next_look(Time now) const noexcept { return due_at_ ? std::max(*due_at_, now + ack_delay) : Time::max(); }

 private:
  std::size_t records_ = 0;
  std::size_t bytes_ = 0;
  bool urgent_ = false;
  std::optional<Time> due_at_;
};

}  // namespace weft::pml::dr
