#include <algorithm>
#include <numeric>
#include <utility>

#include <weft/context/group.hpp>

namespace weft {

constinit Immortal<Registry<Object<Group>>> Group::registry;

Group::Group(int size, int first, int stride)
    : size_(size), first_(first), stride_(stride), consecutive_(stride == 1) {}

Group::Group(std::vector<int> members) : size_(static_cast<int>(members.size())) {
  if (size_ > 0) first_ = members[0];
  if (size_ > 1) stride_ = members[1] - members[0];
  const auto uneven = [&](int left, int right) { return right - left != stride_; };
  if (std::adjacent_find(members.begin(), members.end(), uneven) == members.end()) {
    consecutive_ = stride_ == 1;
    return;
  }
  members_ = std::move(members);
  ranks_by_world_rank_.resize(size_);
  std::iota(ranks_by_world_rank_.begin(), ranks_by_world_rank_.end(), 0);
  std::ranges::sort(ranks_by_world_rank_, {}, [&](int rank) { return members_[rank]; });
}

int Group::search_for(int world_rank) const noexcept {
  if (members_.empty()) {
    const int rank = (world_rank - first_) / stride_;
    return rank >= 0 && rank < size_ && first_ + rank * stride_ == world_rank ? rank : undefined;
  }
  const auto member = [&](int rank) { return members_[rank]; };
  const auto found = std::ranges::lower_bound(ranks_by_world_rank_, world_rank, {}, member);
  return found != ranks_by_world_rank_.end() && member(*found) == world_rank ? *found : undefined;
}

}  // namespace weft
