#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <unordered_map>
#include <vector>

#include "frame.hpp"

namespace weft::pml::dr {

/// The receiving window: which records have come, and those that wait for an earlier one.
class Intake {
 public:
  using Bitmap = std::array<std::uint8_t, window_records / 8>;

  explicit Intake(Sequence first) noexcept : next_(first), end_(first) {}

  /// The first record that has not come.
  Sequence next() const noexcept { return next_; }
  bool has_gap() const noexcept { return end_ != next_; }
  bool is_new(Sequence sequence) const noexcept {
    return sequence - next_ < window_records && !seen_[sequence % window_records];
  }

  std::uint32_t selective() const noexcept {
    std::uint32_t bits = 0;
    for (Sequence i = 0; i < std::min<Sequence>(end_ - next_, 32); ++i) bits |= std::uint32_t{has(i)} << i;
    return bits;
  }

  /// Fills in a bit for each record from next() to the last seen, and returns the bytes that hold them.
  Bytes describe(Bitmap& bitmap) const noexcept {
    bitmap = {};
    for (Sequence i = 0; i < end_ - next_; ++i) bitmap[i / 8] |= static_cast<std::uint8_t>(has(i) ? 1U << i % 8 : 0U);
    return std::as_bytes(std::span(bitmap)).first((end_ - next_ + 7) / 8);
  }

  /// Takes a record that is new. `deliver` may ask this window what has come.
  template <class Deliver>
  void take(Sequence sequence, bool loose, Bytes header, Bytes payload, Deliver deliver) {
    if (sequence - next_ >= end_ - next_) end_ = sequence + 1;
    if (sequence != next_) {
      seen_[sequence % window_records] = true;
      if (loose) return deliver(header, payload);
      early_[sequence] = {{header.begin(), header.end()}, {payload.begin(), payload.end()}};
      return;
    }
    ++next_;
    deliver(header, payload);
    while (has_gap() && has(0)) {
      seen_[next_ % window_records] = false;
      if (const auto early = early_.extract(next_++)) deliver(early.mapped().header, early.mapped().payload);
    }
  }

  /// Adds a piece of a new record, and gives the payload once it is whole. Pieces count only in order; if one is
  /// missed, the record is sent again.
  std::optional<std::vector<std::byte>> assemble(Sequence sequence, Part part, Bytes piece) {
    std::vector<std::byte>& payload = partial_[sequence];
    if (part.offset <= payload.size() && part.offset + piece.size() > payload.size()) {
      payload.insert(payload.end(), piece.begin() + static_cast<std::ptrdiff_t>(payload.size() - part.offset),
                     piece.end());
    }
    if (payload.size() < part.total) return std::nullopt;
    return std::move(partial_.extract(sequence).mapped());
  }

  /// For a record that came whole after all.
  void forget_pieces(Sequence sequence) {
    if (!partial_.empty()) partial_.erase(sequence);
  }

  bool holds_nothing() const noexcept { return early_.empty() && partial_.empty(); }

 private:
  struct Early {
    std::vector<std::byte> header;
    std::vector<std::byte> payload;
  };

  bool has(Sequence ahead) const noexcept { return seen_[(next_ + ahead) % window_records]; }

  Sequence next_;
  Sequence end_;  // one past the last seen
  std::bitset<window_records> seen_;
  std::unordered_map<Sequence, Early> early_;
  std::unordered_map<Sequence, std::vector<std::byte>> partial_;
};

}  // namespace weft::pml::dr
