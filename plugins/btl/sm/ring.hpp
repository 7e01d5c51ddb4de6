// The two ends of a Ring. Neither uses a locked instruction, and the writer looks at the reader's counts only when it
// runs short.
#pragma once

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
    free_until_ = ring_.lines_read.load(std::memory_order_acquire) + ring_lines;
  }

  /// One line more than asked for has to be free, since publish() may clear it.
  bool has_room(std::size_t lines) const noexcept { return position_ + lines < free_until_; }
  Line& next() const noexcept { return ring_.lines[position_ % ring_lines]; }

  /// `first` is next(), or else the baton, which takes no lines.
  void publish(Line& first, Mark mark, std::size_t lines) noexcept {
    if (lines > 1 || misleading_) [[unlikely]] {
      clear_way(lines);
    }
    first.mark.store(mark, std::memory_order_release);
    position_ += lines;
    ++written_;
  }

 private:
  // The reader looks next at the line after this record. If that last held the middle of a record, its first word
  // could pass for a mark.
  [[gnu::noinline]] void clear_way(std::size_t lines) noexcept {
    for (std::size_t line = 1; line < lines; ++line) may_mislead_[(position_ + line) % ring_lines] = true;
    if (const std::size_t after = (position_ + lines) % ring_lines; may_mislead_[after]) {
      ring_.lines[after].mark.store({}, std::memory_order_relaxed);
      may_mislead_[after] = false;
    }
    misleading_ = may_mislead_.any();
  }

  Ring& ring_;
  std::uint64_t position_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t free_until_ = ring_lines;
  std::uint64_t read_ = 0;
  bool misleading_ = false;  // whether any line may
  std::bitset<ring_lines> may_mislead_;
};

class RingReader {
 public:
  explicit RingReader(Ring& ring) noexcept : ring_(ring) {}

  Ring& ring() const noexcept { return ring_; }
  Line& next(std::size_t ahead = 0) const noexcept { return ring_.lines[(position_ + ahead) % ring_lines]; }
  bool is_next(Mark mark) const noexcept { return mark.is_at(position_); }
  void advance(std::size_t lines) noexcept {
    position_ += lines;
    ++read_;
  }

  /// Gives back the space read so far. Returns whether the writer has to be woken.
  bool release(bool needs_fence) noexcept {
    ring_.lines_read.store(position_, std::memory_order_release);
    ring_.records_read.store(read_, std::memory_order_release);
    return load_after_store(ring_.room_wanted, needs_fence) && ring_.room_wanted.exchange(false);
  }

 private:
  Ring& ring_;
  std::uint64_t position_ = 0;
  std::uint64_t read_ = 0;
};

}  // namespace weft::btl::sm
