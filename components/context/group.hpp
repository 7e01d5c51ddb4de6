#pragma once

#include <utility>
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
  int rank_of(int world_rank) const;

  static Immortal<Registry<Object<Group>>> registry;

 private:
  int size_;
  int first_ = 0;
  int stride_ = 1;
  std::vector<int> members_;
  mutable std::vector<int> ranks_by_world_rank_;  // made on the first rank_of()
};

}  // namespace weft
