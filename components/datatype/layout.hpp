#pragma once

#include <cstddef>

#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <weft/core/object.hpp>
#include <weft/datatype/few.hpp>
#include <weft/datatype/mover.hpp>
#include <weft/datatype/numbers.hpp>

namespace weft::datatype {

/// Bytes that lie together both in memory and when packed.
struct Run {
  std::ptrdiff_t offset;
  std::size_t size;
};

/// A record of up to this many runs is tuned to a flat list, however it was nested, so that an array of it is one loop.
inline constexpr std::size_t flat_record_runs = 32;

/// Tuning costs about what it saves in moving a layout this often.
inline constexpr std::size_t moves_before_tuning = 32;

/// Moving this many runs that crowd the cache takes longer than a message does to start.
inline constexpr std::size_t many_crowded_runs = 128;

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
/// It is never empty, and its origin is its first packed byte, so that all offsets lie within bounds that were checked.
///
/// It is made as cheaply as can be, since many a type is sent only once. When it has moved its size many times over,
/// it makes a tuned equal to take its place. Types share it, under the engine lock.
class Layout : public boost::intrusive_ref_counter<Layout, boost::thread_unsafe_counter> {
 public:
  virtual ~Layout() = default;

  std::size_t size() const noexcept { return size_; }
  /// At most size(). It is 1 if and only if the bytes are one run; otherwise runs that touch may be counted apart.
  std::size_t run_count() const noexcept { return run_count_; }

  /// Moves the bytes from `offset` on, of an endless array of this layout.
  void move(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::size_t offset, std::byte* packed,
            std::size_t length) const noexcept;

  /// Moves `count` whole instances.
  void move_array(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                  std::size_t count) const noexcept {
    best_for(count * size_).move_whole(mover, memory, stride, packed, count);
  }

  /// Whether an array of it is mostly short runs that fall into the same few cache sets, and so are slow to move.
  virtual bool crowds_cache(std::ptrdiff_t /*stride*/) const noexcept { return false; }

  /// Appends every run, for a layout that has few.
  virtual void list_runs(std::ptrdiff_t origin, Runs& runs) const = 0;

 protected:
  Layout(std::size_t size, std::size_t run_count) noexcept : size_(size), run_count_(run_count) {}
  void set_run_count(std::size_t run_count) noexcept { run_count_ = run_count; }

  virtual void move_whole(const Mover& mover, std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                          std::size_t count) const noexcept = 0;
  /// Moves at least one byte, all within one instance.
  virtual void move_part(const Mover& mover, std::byte* memory, std::size_t offset, std::byte* packed,
                         std::size_t length) const noexcept = 0;
  /// Whether listing its runs takes time and memory in proportion to its own description.
  virtual bool can_be_listed() const noexcept { return run_count_ <= flat_record_runs; }

 private:
  /// What should move the next `bytes`.
  const Layout& best_for(std::size_t bytes) const noexcept { return best_ != nullptr ? *best_ : warm_up(bytes); }
  const Layout& warm_up(std::size_t bytes) const noexcept;

  std::size_t size_;
  std::size_t run_count_;
  mutable const Layout* best_ = nullptr;  // once that is settled: this or the tuned one
  mutable std::size_t moved_ = 0;         // until then
  mutable Ref<const Layout> tuned_;
};

/// A layout, and where its origin lies. Without a layout it stands for no bytes.
struct Placement {
  std::ptrdiff_t offset = 0;
  Ref<const Layout> layout;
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

// For all that follows, the caller has checked that sizes and offsets do not overflow. Time and memory follow the
// number of arrays and blocks, not their lengths.

Placement place_run(Run run);
Placement place_array(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::size_t count);
/// Blocks of elements that are `stride` apart. `count` is the sum of their lengths.
Placement place_blocks(const Placement& element, std::ptrdiff_t stride, const IndexList& blocks, std::size_t count);

/// Joins arrays, given in packed order, into one layout.
class LayoutCompiler {
 public:
  void add(const Placement& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::size_t count);
  Placement finish() &&;

 private:
  void close_runs();

  Few<Array, 2> arrays_;
  Runs runs_;  // these follow the arrays
};

}  // namespace weft::datatype
