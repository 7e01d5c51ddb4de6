#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/datatype/layout.hpp>

namespace weft::datatype {

/// The layout of a record with gaps, or of an index list: two or more runs in no pattern.
class RunList final : public Layout {
 public:
  explicit RunList(std::span<const Run> runs);

  void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept override;
  void list_runs(std::ptrdiff_t origin, Runs& runs) const override;

 private:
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

  std::vector<std::ptrdiff_t> offsets_;
  std::size_t width_;                // of every run, if they are alike
  std::vector<std::size_t> starts_;  // if not, where each begins when packed, and then the size
  std::vector<Window> windows_;      // the same bytes again, if that takes far fewer moves
};

}  // namespace weft::datatype
