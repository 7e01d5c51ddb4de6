// The two ends of a Ring. Neither uses a locked instruction, and the writer looks at the reader's counts only when it
// runs short.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include <weft/core/long_copy.hpp>
#include <weft/core/prefetch.hpp>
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
    } else if (slots > 2 || (misleading_ > 0 && slots > 0)) [[unlikely]] {
      clear_way(slots);
    }
    first.mark.store(mark, std::memory_order_release);
    position_ += slots;
    ++written_;
  }

  /// Takes the lines of the next `slots` from the reader's cache all at once. Stores would take them one by one.
  [[gnu::noinline]] void take_ahead(std::size_t slots) noexcept {
    if (!has_room(slots / 2)) refresh();
    for (std::uint64_t slot = position_; slot < std::min(position_ + slots, free_until_); slot += 2) {
      prefetch<Intent::writing>(&ring_.slots[slot % ring_slots]);
    }
  }

 private:
  // The reader looks next at the line after this record. If that last held the middle of a record, its first word
  // may by chance pass for a mark. So may an old mark at the ring's start, if a record ran past it at the end.
  [[gnu::noinline]] void clear_way(std::size_t slots) noexcept {
    const std::size_t start = position_ % ring_slots;
    const std::size_t after = (start + slots) / 2;
    for (std::size_t line = start / 2 + 1; line < after; ++line) {
      note(line % ring_lines,
           line >= ring_lines || ring_.slots[2 * line].mark.load(std::memory_order_relaxed).is_ever_at(2 * line));
    }
    if (misleading_ > 0 && may_mislead_[after % ring_lines]) {
      ring_.slots[2 * after % ring_slots].mark.store({}, std::memory_order_relaxed);
      note(after % ring_lines, false);
    }
  }

  void note(std::size_t line, bool misleads) noexcept {
    if (std::exchange(may_mislead_[line], misleads) != misleads) misleads ? ++misleading_ : --misleading_;
  }

  Ring& ring_;
  std::uint64_t position_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t free_until_ = ring_slots;
  std::uint64_t read_ = 0;
  std::size_t misleading_ = 0;  // how many lines may
  std::array<bool, ring_lines> may_mislead_{};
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
    for (std::size_t line = 1; line <= lines; ++line) prefetch(&ring_.slots[(position_ + 2 * line) % ring_slots]);
  }
  /// Notes the length of a record, since the next is likely to be as long.
  void expect(std::size_t lines) noexcept {
    constexpr std::uint64_t memory = 16;
    if (lines > 1 || read_ % memory == 0) likely_rest_ = (std::min(lines, short_record_lines) - 1) * line_size;
  }
  /// For a reader that waits: keeps asking for the rest of the next record, so that it crosses together with its mark.
  void watch_ahead() const noexcept { prefetch(&next() + 2, likely_rest_); }
  void skip() noexcept { ++position_; }
  void advance(std::size_t slots) noexcept {
    position_ += slots;
    ++read_;
  }

  /// Claims the whole lines that have been read and not yet given back.
  void claim_read() const noexcept {
    const std::uint64_t given_back = ring_.slots_read.load(std::memory_order_relaxed);
    for (std::uint64_t line = (given_back + 1) / 2; line < position_ / 2; ++line) {
      claim_line(ring_.slots[2 * line % ring_slots].rest.front());
    }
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
  std::size_t likely_rest_ = 0;  // the bytes after its first line
};

}  // namespace weft::btl::sm
