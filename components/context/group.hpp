#pragma once

#include <vector>

#include <weft/core/object.hpp>
#include <weft/core/ranks.hpp>

namespace weft {

/// An ordered set of processes, named by their ranks in MPI_COMM_WORLD. Never changes.
/// Evenly spaced members, as in the world itself, take no memory per member.
class Group final : public Object<Group> {
 public:
  Group(int size, int first, int stride);
  /// `members` are distinct.
  explicit Group(std::vector<int> members);

  int size() const noexcept { return size_; }
  int world_rank(int rank) const noexcept { return members_.empty() ? first_ + rank * stride_ : members_[rank]; }
  /// The inverse of world_rank(); `undefined` for a process that is no member.
  int rank_of(int world_rank) const noexcept {
    if (!consecutive_) [[unlikely]] {
      return search_for(world_rank);
    }
    const int rank = world_rank - first_;
    return static_cast<unsigned>(rank) < static_cast<unsigned>(size_) ? rank : undefined;
  }

  static Immortal<Registry<Object<Group>>> registry;

 private:
  int search_for(int world_rank) const noexcept;

  int size_;
  int first_ = 0;
  int stride_ = 1;
  bool consecutive_ = false;
  std::vector<int> members_;
  std::vector<int> ranks_by_world_rank_;
};

}  // namespace weft
