// Where context ids come from. No id is ever given back, so nothing is searched or locked, and few steps communicate.
//
// Each process owns a slice of the id space, from which it mints ranges. All members of a communicator hold the same
// range of spare ids and make its children in the same order, so they can each cut off the same part in silence.
#pragma once

#include <utility>

#include <weft/context/context.hpp>

namespace weft {

/// That of a communicator whose members are still agreeing on one. It is in no range.
inline constexpr ContextId pending_id = (ContextId{1} << 63) - 2;

class IdRange {
 public:
  /// The second is for the library's own messages about it.
  static constexpr ContextId ids_per_communicator = 2;
  static constexpr ContextId minted_size = ids_per_communicator << 16;

  IdRange() = default;
  IdRange(ContextId first, ContextId size) noexcept
      : next_(first), end_(first + size), part_size_(size == minted_size ? child_size : ids_per_communicator) {}

  bool empty() const noexcept { return next_ == end_; }

  /// The ids of the communicator that this range was made for. Comes first.
  ContextId take_own() noexcept { return std::exchange(next_, next_ + ids_per_communicator); }
  /// A range for a child. This one is not empty.
  IdRange take_part() noexcept {
    const ContextId size = end_ - next_ < part_size_ ? end_ - next_ : part_size_;
    return {std::exchange(next_, next_ + size), size};
  }

 private:
  /// Enough for 15 grandchildren, which get only their own ids.
  static constexpr ContextId child_size = ids_per_communicator * 16;

  ContextId next_ = 0;
  ContextId end_ = 0;
  ContextId part_size_ = 0;
};

/// Makes ranges that overlap no other range of any process in the job.
class IdMint {
 public:
  IdMint(int world_rank, int world_size) noexcept
      : next_(first_free + slice(world_size) * world_rank), end_(next_ + slice(world_size)) {}

  /// The one range that all processes know from the start.
  static IdRange for_world() noexcept { return {0, IdRange::minted_size}; }

  IdRange mint() {
    if (end_ - next_ < IdRange::minted_size) throw MpiError(ErrorClass::other, "this rank has no context ids left");
    return {std::exchange(next_, next_ + IdRange::minted_size), IdRange::minted_size};
  }

 private:
  static constexpr ContextId first_free = IdRange::minted_size;
  static constexpr ContextId slice(int world_size) noexcept { return (pending_id - first_free) / world_size; }

  ContextId next_;
  ContextId end_;
};

}  // namespace weft
