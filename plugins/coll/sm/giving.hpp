#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <weft/collective/blocks.hpp>
#include <weft/datatype/convertor.hpp>

#include "board.hpp"
#include "loans.hpp"

namespace weft::collective::sm {

/// As a root or a reader, stands for all ranks.
inline constexpr int everyone = -1;

/// How a writer's data is cut into steps. Its readers come to the same answer from the size in its notes.
struct Cut {
  enum class Audience : std::uint8_t {
    common,  ///< All read the same data.
    equal,   ///< Each has a block of its own, of the size in the note.
    varied,  ///< The same, but each piece of a block follows that block's size.
    known,   ///< The same, but readers know the sizes of their blocks. The note has the total.
  };

  /// What precedes a piece for a `varied` audience.
  static constexpr std::size_t label_size = 16;

  /// For all but very many ranks.
  static constexpr std::size_t smallest_limit = 16_KiB;

  /// The most that each of `ranks` can be given in one step, with its label.
  static std::size_t largest_piece(int ranks) noexcept {
    return std::min<std::size_t>(64_KiB, largest_post / (ranks - 1) / line_size * line_size - line_size);
  }

  /// Pieces are even, since a tray that is used in part leaves its other lines behind in the other core's cache. Each
  /// is more than half of the limit, if there are several.
  std::size_t piece(std::size_t size) const noexcept {
    if (audience == Audience::varied) return std::min(32_KiB, largest);
    const std::size_t most = limit(size);
    if (size <= most) return most;
    const std::size_t steps = (size + most - 1) / most;
    return (size + steps * line_size - 1) / (steps * line_size) * line_size;
  }

  /// Each step costs the reader two cache misses, so pieces grow with the data. The first also delays its start, unless
  /// it is writing one of its own meanwhile.
  std::size_t limit(std::size_t size) const noexcept {
    const std::size_t wanted = (is_mutual ? size > 64_KiB : size >= 256_KiB) ? 64_KiB : 32_KiB;
    if (audience == Audience::common) return size < (is_mutual ? 64_KiB : 128_KiB) ? smallest_limit : wanted;
    return std::min(wanted, largest);
  }

  Audience audience;
  std::size_t largest;  ///< The communicator's largest_piece().
  bool is_mutual;       ///< Whether all ranks both give and take.
};

/// What a rank posts in one call.
class Giving {
 public:
  /// Nothing but a note, which says `size`.
  explicit Giving(Board& board, std::size_t size = 0, std::size_t piece = 0) noexcept
      : board_(board), size_(size), piece_(piece) {}
  /// Pieces of `piece` bytes, and notes that say `size`.
  Giving(Board& board, Cut::Audience audience, const Blocks& blocks, std::size_t size, std::size_t piece) noexcept
      : board_(board), audience_(audience), blocks_(&blocks), size_(size), piece_(piece) {
    if (audience == Cut::Audience::common || audience == Cut::Audience::equal) {
      longest_ = size;
    } else {
      for_each_reader([&](int reader) { longest_ = std::max(longest_, blocks[reader].size()); });
    }
  }

  std::size_t size() const noexcept { return size_; }
  std::size_t piece() const noexcept { return piece_; }

  /// Lends the blocks to `reader`, which may be everyone, if that can be done and is worth the wait for it. They must
  /// not change while it reads them. `is_mutual` is as in a Cut.
  Giving& lend_to(int reader, bool is_mutual) noexcept {
    if (longest_ >= smallest_loan(is_mutual) && can_lend()) borrower_ = reader;
    return *this;
  }

  /// Posts all steps up to and including this one.
  void post_through(std::uint32_t step) {
    while (steps_ <= step && !is_done()) post_next();
  }

  /// Posts all that is left, once this rank has nothing more to read in the call.
  void post_rest() {
    post_through(0);
    if (!is_done()) board_.finish_reading();
    while (!is_done()) post_next();
  }

  /// Does that, and waits until the program may have its blocks back.
  void finish() {
    post_rest();
    if (!borrower_) return;
    board_.finish_reading();
    for_each_reader([&](int reader) {
      if (borrower_ == everyone || borrower_ == reader) board_.await_reader(reader);
    });
  }

 private:
  /// A loan saves the writer a copy, but it cannot run ahead, and finds its lines gone when it next writes to them.
  /// That pays soonest where several readers take the copying of different blocks off one writer, or where it has to
  /// wait for several anyway.
  std::size_t smallest_loan(bool is_mutual) const noexcept {
    const std::size_t readers = board_.size() - 1;
    if (readers == 1) return 1_MiB;
    if (audience_ == Cut::Audience::common) return is_mutual ? 64_KiB : 1_MiB;
    return std::max((is_mutual ? 64_KiB : 128_KiB) / readers, 4_KiB);
  }

  bool is_done() const noexcept { return steps_ > 0 && offset_ >= longest_; }

  template <class Visit>
  void for_each_reader(Visit visit) const {
    for (int reader = 0; reader < board_.size(); ++reader) {
      if (reader != board_.rank()) visit(reader);
    }
  }

  /// Calls `visit(block, cell)` for each part of a payload.
  template <class Visit>
  void for_each_part(Visit visit) const {
    if (audience_ == Cut::Audience::common) return visit(blocks_->first(), 0);
    for_each_reader([&](int reader) { visit((*blocks_)[reader], Board::cell_of(reader, board_.rank())); });
  }

  bool can_lend() const noexcept {
    bool can = true;
    for_each_part([&](const Buffer& block, std::size_t /*cell*/) { can = can && Loan::of(block); });
    return can;
  }

  void post_loans() {
    const std::size_t stride = audience_ == Cut::Audience::common ? 0 : sizeof(Loan);
    std::byte* payload = board_.reserve(0, sizeof(Loan) + stride * (board_.size() - 2));
    for_each_part([&](const Buffer& block, std::size_t cell) { store(payload + cell * stride, *Loan::of(block)); });
    board_.publish(steps_++, size_, stride, true);
    offset_ = longest_;
  }

  void post_next() {
    if (borrower_) return post_loans();
    const std::size_t length = std::min(piece_, longest_ - offset_);
    if (audience_ == Cut::Audience::common) {
      std::byte* payload = board_.reserve(steps_, length);
      if (length > 0) datatype::pack(blocks_->first(), offset_, {payload, length}, board_.common_sharing());
      board_.publish(steps_, size_, 0);
    } else {
      post_cells(length);
    }
    ++steps_;
    offset_ += piece_;
  }

  void post_cells(std::size_t length) {
    const std::size_t label = audience_ == Cut::Audience::varied ? Cut::label_size : 0;
    const std::size_t alignment = length > line_size ? line_size : 8;
    const std::size_t stride = (label + length + alignment - 1) & ~(alignment - 1);
    std::byte* payload = board_.reserve(steps_, stride * (board_.size() - 1));
    for_each_part([&](const Buffer& block, std::size_t cell) {
      std::byte* part = payload + cell * stride;
      if (label > 0) store<std::uint64_t>(part, block.size());
      if (block.size() <= offset_) return;
      datatype::pack(block, offset_, {part + label, std::min(length, block.size() - offset_)}, Sharing::other_core);
    });
    board_.publish(steps_, size_, stride);
  }

  Board& board_;
  Cut::Audience audience_ = Cut::Audience::common;
  const Blocks* blocks_ = nullptr;
  std::size_t size_;
  std::size_t piece_;
  std::size_t longest_ = 0;
  std::size_t offset_ = 0;
  std::uint32_t steps_ = 0;
  std::optional<int> borrower_;
};

}  // namespace weft::collective::sm
