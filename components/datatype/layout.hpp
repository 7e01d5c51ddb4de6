#pragma once

#include <cstddef>
#include <memory>

#include <weft/datatype/datatype.hpp>
#include <weft/datatype/few.hpp>
#include <weft/datatype/mover.hpp>

namespace weft::datatype {

/// Bytes that lie together both in memory and when packed.
struct Run {
  std::ptrdiff_t offset;
  std::size_t size;
};

/// A record of up to this many runs is kept flat, however it was nested, so that an array of it is one loop.
inline constexpr std::size_t flat_record_runs = 32;

using Runs = Few<Run, flat_record_runs>;

/// Joins the run to the last one if it goes on from there.
inline void append(Runs& runs, Run run) {
  if (!runs.empty() && runs.back().offset + static_cast<std::ptrdiff_t>(runs.back().size) == run.offset) {
    runs.back().size += run.size;
  } else {
    Run& added = runs.emplace_back();  // by field: a wide load of `run` would stall on the narrow stores that made it
    added.offset = run.offset;
    added.size = run.size;
  }
}

/// A compiled type map: a small tree whose leaves are a Mover's loops. It knows bytes and nothing of their types.
/// It is never empty and never changes, so types share it.
class Layout {
 public:
  virtual ~Layout() = default;

  std::size_t size() const noexcept { return size_; }
  /// At most size(). A layout of one run starts at its origin.
  std::size_t run_count() const noexcept { return run_count_; }

  /// Moves the bytes from `offset` on, of an endless array of this layout.
  void move(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::size_t offset, std::byte* packed,
            std::size_t length) const noexcept;

  /// Moves `count` whole instances.
  virtual void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                          std::size_t count) const noexcept = 0;

  /// Appends every run, for a layout that has few.
  virtual void list_runs(std::ptrdiff_t origin, Runs& runs) const = 0;

 protected:
  Layout(std::size_t size, std::size_t run_count) noexcept : size_(size), run_count_(run_count) {}

  /// Moves at least one byte, all within one instance.
  virtual void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                         std::size_t length) const noexcept = 0;

 private:
  std::size_t size_;
  std::size_t run_count_;
};

/// Evenly spaced instances of a layout.
struct Array {
  Placement first;
  std::ptrdiff_t stride;
  std::size_t count;

  std::size_t size() const noexcept { return count * first.layout->size(); }
  std::size_t run_count() const noexcept { return count * first.layout->run_count(); }
  void list_runs(std::ptrdiff_t origin, Runs& runs) const;
};

Placement run_layout(Run run);

/// Compiles arrays, given in packed order, into the layout that moves them fastest. Time and memory follow the number
/// of arrays, not their counts. The caller has checked that sizes and offsets do not overflow.
class LayoutCompiler {
 public:
  void add(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::size_t count);
  void reserve(std::size_t arrays) { runs_.reserve(arrays); }
  Placement finish() &&;

 private:
  void close_runs();

  Few<Array, 2> arrays_;
  Runs runs_;  // these follow the arrays
};

}  // namespace weft::datatype
