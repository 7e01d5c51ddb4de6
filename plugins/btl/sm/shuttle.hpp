#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "layout.hpp"

namespace weft::btl::sm {

/// The shuttles that one end of a path holds.
///
/// A shuttle is a buffer that goes to and fro between two ranks: the piece that fills it or ends a message hands it to
/// the reader, who uses it for the next bytes back. Those lines are then in the writer's own cache, where a pool's
/// would first have to be taken from the other core.
class Shuttles {
 public:
  /// `unused` counts the shuttles in this rank's Home that no path has taken yet.
  explicit Shuttles(std::size_t& unused) noexcept : unused_(unused) {}

  /// Where the next of `rest` bytes would go, and how much room is there; nothing if this end has no shuttle.
  [[gnu::always_inline]] std::optional<std::pair<Place, std::size_t>> room(std::size_t rest) noexcept {
    if (count_ == 0 && !add_one()) return std::nullopt;
    if (count_ > 1 && filled_ == 0) choose_for(std::min(rest, shuttle_size));
    const Held& next = held_[count_ - 1];
    return std::pair(Place{next.offset + filled_, next.is_readers}, shuttle_size - filled_);
  }

  /// A piece has been written there.
  void fill(std::size_t size, bool hands_over) noexcept {
    filled_ = hands_over ? 0 : filled_ + lines_for(size) * line_size;
    count_ -= hands_over ? 1 : 0;
  }

  /// Takes the shuttle whose last piece has been read at `place`, as this end would name that in a record of its own.
  void take(Place place, std::size_t size) noexcept {
    if (count_ == held_.size()) return;
    const auto within = static_cast<std::uint32_t>(place.offset % shuttle_size);
    held_[count_++] = {static_cast<std::uint32_t>(place.offset - within), static_cast<std::uint32_t>(within + size),
                       place.is_readers};
    if (filled_ > 0) std::swap(held_[count_ - 2], held_[count_ - 1]);  // the one in use stays the last
  }

  /// Only traffic both ways brings a shuttle back, so a path earns them by answering what it read from the pool.
  void read_from_pool(std::size_t size) noexcept { unanswered_ += size; }

 private:
  struct Held {
    std::uint32_t offset;
    std::uint32_t cached;  ///< How much of it this end has just read.
    bool is_readers;
  };

  /// By either end, as follows from add_one().
  static constexpr std::size_t most_added = shuttles / 3;
  /// A few messages at start-up are not worth fresh pages.
  static constexpr std::size_t answers_before_first = 3;

  /// Puts last the newest of those whose cached part is nearest to `size`.
  void choose_for(std::size_t size) noexcept {
    const auto misfit = [&](std::size_t i) {
      return held_[i].cached > size ? held_[i].cached - size : size - held_[i].cached;
    };
    std::size_t best = count_ - 1;
    for (std::size_t i = best; i-- > 0 && misfit(best) > 1_KiB;) best = misfit(i) < misfit(best) ? i : best;
    if (best != count_ - 1) std::swap(held_[best], held_[count_ - 1]);
  }

  /// A path stops at half of what is left, so that the first busy one leaves some for the others.
  bool add_one() noexcept {
    if (unanswered_ == 0 || 2 * added_ >= unused_) return false;
    if (++answers_ <= answers_before_first) {
      unanswered_ = 0;
      return false;
    }
    unanswered_ -= std::min(unanswered_, shuttle_size);
    ++added_;
    take({pool_size + --unused_ * shuttle_size, false}, 0);
    return true;
  }

  std::size_t count_ = 0;
  std::size_t filled_ = 0;
  std::size_t unanswered_ = 0;
  std::size_t answers_ = 0;
  std::size_t added_ = 0;
  std::size_t& unused_;
  std::array<Held, 2 * most_added> held_{};  // the last is used next
};

}  // namespace weft::btl::sm
