// How the messages of a collective are told apart.
#pragma once

#include <cstdint>

namespace weft::collective {

/// A call takes up to three stages, each among a team of its own: in from a rank's own host or group, across to the
/// others, and out again. A call that knows of no hosts is all `across`.
enum class Stage : std::uint8_t { inward, across, outward };

/// Which of its algorithms a plugin chose for a stage. Ranks whose counts disagree may choose differently, and must not
/// take each other's messages for what they expect.
using Way = std::uint8_t;
inline constexpr int stages = 3;
inline constexpr Way ways = 4;

/// The tags of one call. They hold its number, so that calls in flight together keep apart and what is left of a failed
/// one harms no other.
class Tags {
 public:
  /// Each has its own range, below any_tag.
  enum class Numbering : std::uint8_t { in_order = 1, persistent };

  /// One tag for all messages of a call that has no number. It lies outside those ranges.
  explicit constexpr Tags(int only = 0) noexcept : first_(only), step_(0) {}
  constexpr Tags(Numbering numbering, std::uint32_t number) noexcept
      : first_(-(static_cast<int>(numbering) * range + static_cast<int>(number * per_call % range))), step_(-1) {}

  constexpr int of(Stage stage, Way way) const noexcept { return at(static_cast<int>(stage) * ways + way); }
  /// Of the word that the sender has given up the call.
  constexpr int of_notice() const noexcept { return at(stages * ways); }
  constexpr bool are_distinct() const noexcept { return step_ != 0; }

 private:
  static constexpr int range = 1 << 29;
  static constexpr int per_call = (stages + 1) * ways;

  constexpr int at(int index) const noexcept { return first_ + step_ * index; }

  int first_;
  int step_;
};

}  // namespace weft::collective
