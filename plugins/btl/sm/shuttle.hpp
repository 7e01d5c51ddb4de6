#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "layout.hpp"

namespace weft::btl::sm {

/// The shuttles that one end of a path holds.
///
/// A shuttle is a buffer that goes to and fro between two ranks: the piece that fills it or ends a message hands it to
/// the reader, who uses it for the next message back. Those lines are then in the writer's own cache, where a pool's
/// would first have to be taken from the other core. Each rank supplies at most one to a path, and only a few in all.
class Shuttles {
 public:
  /// Where the next piece would go, and how much room is there; nothing if this end holds no shuttle.
  std::optional<std::pair<Place, std::size_t>> room() const noexcept {
    if (count_ == 0) return std::nullopt;
    const Place& newest = held_[count_ - 1];
    return std::pair(Place{newest.offset + filled_, newest.is_readers}, shuttle_size - filled_);
  }

  /// A piece has been written there.
  void fill(std::size_t size, bool hands_over) noexcept {
    filled_ = hands_over ? 0 : filled_ + lines_for(size) * line_size;
    count_ -= hands_over ? 1 : 0;
  }

  /// Takes the shuttle that `place` is in, as this end would name it in a record of its own.
  void take(Place place) noexcept {
    if (count_ == held_.size()) return;
    held_[count_++] = {place.offset / shuttle_size * shuttle_size, place.is_readers};
    if (filled_ > 0) std::swap(held_[0], held_[1]);  // the one in use stays the newest
  }

 private:
  std::array<Place, 2> held_{};
  std::size_t count_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace weft::btl::sm
