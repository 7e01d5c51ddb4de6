#include <algorithm>
#include <utility>

#include <weft/communicator/groups.hpp>

namespace weft::groups {
namespace {

void check_rank(const Group& group, std::int64_t rank) {
  if (rank < 0 || rank >= group.size()) {
    throw MpiError(ErrorClass::rank, "rank {} is not in a group of {}", rank, group.size());
  }
}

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

Ref<Group> unite(const Group& first, const Group& second) {
  std::vector<int> all = members(first);
  const std::vector<int> more = sift(second, first, false);
  all.insert(all.end(), more.begin(), more.end());
  return make_ref<Group>(std::move(all));
}

Ref<Group> intersect(const Group& first, const Group& second) { return make_ref<Group>(sift(first, second, true)); }

Ref<Group> subtract(const Group& first, const Group& second) { return make_ref<Group>(sift(first, second, false)); }

int translate(const Group& from, int rank, const Group& to) {
  check_rank(from, rank);
  return to.rank_of(from.world_rank(rank));
}

bool contains(const Group& whole, const Group& part) { return &whole == &part || sift(part, whole, false).empty(); }

Likeness compare(const Group& first, const Group& second) {
  if (first.size() != second.size()) return Likeness::unequal;
  if (&first == &second || members(first) == members(second)) return Likeness::identical;
  return contains(first, second) ? Likeness::similar : Likeness::unequal;
}

std::vector<int> members(const Group& group) {
  std::vector<int> all(group.size());
  for (int rank = 0; rank < group.size(); ++rank) all[rank] = group.world_rank(rank);
  return all;
}

}  // namespace weft::groups
