// The two ends of a Ring. Neither uses a locked instruction, and the writer looks at the reader's counts only when it
// runs short.
#pragma once

#include <algorithm>
#include <bitset>

#include <weft/progress/fence.hpp>

#include "layout.hpp"

namespace weft::btl::sm {

using progress::load_after_store;

class RingWriter {
 public:
  explicit RingWriter(Ring& ring) noexcept : ring_(ring) {}

  Ring& ring() const noexcept { return ring_; }
  std::uint64_t position() const noexcept { return position_; }
  /// Records written, and records read when refresh() last looked.
  std::uint64_t written() const noexcept { return written_; }
  std::uint64_t read() const noexcept { return read_; }
  void refresh() noexcept {
    read_ = ring_.records_read.load(std::memory_order_acquire);
    free_until_ = ring_.slots_read.load(std::memory_order_acquire) + ring_slots;
  }

  /// For a record of whole lines, wherever it would start, and for the mark after it, which publish() may clear.
  bool has_room(std::size_t lines) const noexcept { return position_ + 2 * lines + 2 < free_until_; }
  Slot& next() const noexcept { return ring_.slots[position_ % ring_slots]; }
  bool is_within_line() const noexcept { return position_ % 2 != 0; }

  /// Leaves the rest of a line unused.
  void end_line() noexcept {
    clear_way(1);
    next().mark.store(Mark(position_, {}, 0, 0).in_one_slot(), std::memory_order_release);
    ++position_;
  }

  /// `first` is next(), or else the baton, which takes no slots.
  void publish(Slot& first, Mark mark, std::size_t slots) noexcept {
    if (slots == 1 && !is_within_line()) {
      (&first)[1].mark.store({}, std::memory_order_relaxed);
    } else if (slots > 2 || (misleading_ && slots > 0)) [[unlikely]] {
      clear_way(slots);
    }
    first.mark.store(mark, std::memory_order_release);
    position_ += slots;
    ++written_;
  }

  /// Takes the lines of the next `slots` from the reader's cache all at once. Stores would take them one by one.
  [[gnu::noinline]] void claim_ahead(std::size_t slots) noexcept {
    if (!has_room(slots / 2)) refresh();
    for (std::uint64_t slot = position_; slot < std::min(position_ + slots, free_until_); slot += 2) {
      __builtin_prefetch(&ring_.slots[slot % ring_slots], 1);
    }
  }

 private:
  // The reader looks next at the line after this record. If that last held the middle of a record, its first word
  // could pass for a mark.
  [[gnu::noinline]] void clear_way(std::size_t slots) noexcept {
    const std::uint64_t after = (position_ + slots) / 2;
    for (std::uint64_t line = position_ / 2 + 1; line < after; ++line) may_mislead_[line % ring_lines] = true;
    if (may_mislead_[after % ring_lines]) {
      ring_.slots[2 * after % ring_slots].mark.store({}, std::memory_order_relaxed);
      may_mislead_[after % ring_lines] = false;
    }
    misleading_ = may_mislead_.any();
  }

  Ring& ring_;
  std::uint64_t position_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t free_until_ = ring_slots;
  std::uint64_t read_ = 0;
  bool misleading_ = false;  // whether any line may
  std::bitset<ring_lines> may_mislead_;
};

class RingReader {
 public:
  explicit RingReader(Ring& ring) noexcept : ring_(ring) {}

  Ring& ring() const noexcept { return ring_; }
  Slot& next() const noexcept { return ring_.slots[position_ % ring_slots]; }
  std::uint64_t read() const noexcept { return read_; }
  bool is_next(Mark mark) const noexcept { return mark.is_at(position_); }
  /// Where each record is depends on the one before, so their lines would otherwise be missed one by one.
  void read_ahead(std::size_t lines) const noexcept {
    for (std::size_t line = 1; line <= lines; ++line)
      __builtin_prefetch(&ring_.slots[(position_ + 2 * line) % ring_slots]);
  }
  void skip() noexcept { ++position_; }
  void advance(std::size_t slots) noexcept {
    position_ += slots;
    ++read_;
  }

  /// Gives back the space read so far. Returns whether the writer has to be woken.
  bool release(bool needs_fence) noexcept {
    ring_.slots_read.store(position_, std::memory_order_release);
    ring_.records_read.store(read_, std::memory_order_release);
    return load_after_store(ring_.room_wanted, needs_fence) && ring_.room_wanted.exchange(false);
  }

 private:
  Ring& ring_;
  std::uint64_t position_ = 0;
  std::uint64_t read_ = 0;
};

}  // namespace weft::btl::sm
