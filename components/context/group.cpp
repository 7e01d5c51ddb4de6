#include <algorithm>
#include <numeric>

#include <weft/context/group.hpp>

namespace weft {

constinit Immortal<Registry<Object<Group>>> Group::registry;

Group::Group(int size, int first, int stride) : size_(size), first_(first), stride_(stride) {}

Group::Group(std::vector<int> members) : size_(static_cast<int>(members.size())) {
  if (size_ > 0) first_ = members[0];
  if (size_ > 1) stride_ = members[1] - members[0];
  const auto uneven = [&](int left, int right) { return right - left != stride_; };
  if (std::adjacent_find(members.begin(), members.end(), uneven) != members.end()) members_ = std::move(members);
}

int Group::rank_of(int world_rank) const {
  if (members_.empty()) {
    const int rank = stride_ == 1 ? world_rank - first_ : (world_rank - first_) / stride_;
    return rank >= 0 && rank < size_ && first_ + rank * stride_ == world_rank ? rank : undefined;
  }
  const auto member = [&](int rank) { return members_[rank]; };
  if (ranks_by_world_rank_.empty()) {
    ranks_by_world_rank_.resize(size_);
    std::iota(ranks_by_world_rank_.begin(), ranks_by_world_rank_.end(), 0);
    std::ranges::sort(ranks_by_world_rank_, {}, member);
  }
  const auto found = std::ranges::lower_bound(ranks_by_world_rank_, world_rank, {}, member);
  return found != ranks_by_world_rank_.end() && member(*found) == world_rank ? *found : undefined;
}

}  // namespace weft
