#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/datatype/layout.hpp>

namespace weft::datatype {

/// The layout of a record with gaps, or of an index list: two or more runs in no pattern.
class RunList final : public Layout {
 public:
  /// The origin is the first run's offset. A `width` other than 0 divides every run, and they are cut to it.
  explicit RunList(std::span<const Run> runs, std::size_t width = 0);
  /// A run for each block that is not empty. `size` is the sum of their lengths, times `element_size`.
  RunList(const IndexList& blocks, std::ptrdiff_t origin, std::size_t element_size, std::size_t size);

  /// Takes longer to make, and less time to move.
  static Ref<const RunList> tuned(std::span<const Run> runs);

  /// Blocks may turn out to be no list at all.
  bool is_one_run() const noexcept;
  void list_runs(std::ptrdiff_t origin, Runs& runs) const override;

 private:
  bool can_be_listed() const noexcept override { return true; }
  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override;
  void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                 std::size_t length) const noexcept override;

  /// move_part() without the windows. The length may be 0.
  void move_by_runs(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                    std::size_t length) const noexcept;
  void move_runs(const Mover& mover, std::byte* memory, std::size_t first, std::size_t end,
                 std::byte* packed) const noexcept;

  std::size_t start_of(std::size_t run) const noexcept { return width_ != 0 ? run * width_ : starts_[run]; }
  std::size_t size_of(std::size_t run) const noexcept { return start_of(run + 1) - start_of(run); }
  std::size_t run_at(std::size_t offset) const noexcept;

  Few<std::ptrdiff_t, 16> offsets_;
  std::size_t width_;            // of every run, if they are alike
  Few<std::size_t, 17> starts_;  // if not, where each begins when packed, and then the size
  std::vector<Window> windows_;  // the same bytes again, if that takes far fewer moves
};

}  // namespace weft::datatype
