#include <algorithm>
#include <utility>

#include <weft/communicator/groups.hpp>

namespace weft::groups {
namespace {

std::vector<int> sorted_distinct(const Group& group, std::span<const int> ranks) {
  for (const int rank : ranks) check_rank(group, rank);
  std::vector<int> sorted(ranks.begin(), ranks.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    throw MpiError(ErrorClass::rank, "rank {} is listed twice", *twice);
  }
  return sorted;
}

/// The members of `group` that are in `other`, or else those that are not.
std::vector<int> sift(const Group& group, const Group& other, bool in_other) {
  std::vector<int> kept = members(group);
  std::erase_if(kept, [&](int member) { return (other.rank_of(member) != undefined) != in_other; });
  return kept;
}

}  // namespace

void throw_no_member(const Group& group, std::int64_t rank) {
  throw MpiError(ErrorClass::rank, "rank {} is not in a group of {}", rank, group.size());
}

std::vector<int> expand(const Group& group, std::span<const RankRange> ranges) {
  std::vector<int> ranks;
  for (const RankRange& range : ranges) {
    const std::int64_t first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (first != last && (first < last) != (stride > 0))) {
      throw MpiError(ErrorClass::arg, "a stride of {} does not lead from rank {} to rank {}", stride, first, last);
    }
    const std::int64_t steps = (last - first) / stride;
    check_rank(group, first);
    check_rank(group, first + steps * stride);
    for (std::int64_t step = 0; step <= steps; ++step) ranks.push_back(static_cast<int>(first + step * stride));
    if (std::ssize(ranks) > group.size()) throw MpiError(ErrorClass::rank, "the ranges overlap");
  }
  return ranks;
}

Ref<Group> include(const Group& group, std::span<const int> ranks) {
  std::vector<int> chosen = sorted_distinct(group, ranks);
  std::ranges::transform(ranks, chosen.begin(), [&](int rank) { return group.world_rank(rank); });
  return make_ref<Group>(std::move(chosen));
}

Ref<Group> exclude(const Group& group, std::span<const int> ranks) {
  std::vector<int> kept = members(group);
  for (const int rank : sorted_distinct(group, ranks)) kept[rank] = undefined;
  std::erase(kept, undefined);
  return make_ref<Group>(std::move(kept));
}

Ref<Group> unite(Group& first, const Group& second) {
  if (contains(first, second)) return &first;
  std::vector<int> all = members(first);
  const std::vector<int> more = sift(second, first, false);
  all.insert(all.end(), more.begin(), more.end());
  return make_ref<Group>(std::move(all));
}

Ref<Group> intersect(Group& first, const Group& second) {
  return contains(second, first) ? &first : make_ref<Group>(sift(first, second, true));
}

Ref<Group> subtract(const Group& first, const Group& second) { return make_ref<Group>(sift(first, second, false)); }

bool contains(const Group& whole, const Group& part) noexcept {
  if (&whole == &part) return true;
  for (int rank = 0; rank < part.size(); ++rank) {
    if (whole.rank_of(part.world_rank(rank)) == undefined) return false;
  }
  return true;
}

Likeness compare_members(const Group& first, const Group& second) noexcept {
  if (first.size() != second.size()) return Likeness::unequal;
  for (int rank = 0; rank < first.size(); ++rank) {
    if (first.world_rank(rank) != second.world_rank(rank)) {
      return contains(first, second) ? Likeness::similar : Likeness::unequal;
    }
  }
  return Likeness::identical;
}

std::vector<int> members(const Group& group) {
  std::vector<int> all(group.size());
  for (int rank = 0; rank < group.size(); ++rank) all[rank] = group.world_rank(rank);
  return all;
}

}  // namespace weft::groups
