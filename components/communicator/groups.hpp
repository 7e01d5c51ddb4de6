// The operations on groups. None takes more than n log n steps, and all refuse bad ranks with an MpiError.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <weft/context/group.hpp>

namespace weft::groups {

/// In order of growing difference. Only communicators can be congruent.
enum class Likeness : std::uint8_t { identical, congruent, similar, unequal };

/// First rank, last rank and stride.
using RankRange = int[3];

[[noreturn, gnu::cold]] void throw_no_member(const Group& group, std::int64_t rank);

inline void check_rank(const Group& group, std::int64_t rank) {
  if (rank < 0 || rank >= group.size()) throw_no_member(group, rank);
}

/// The ranks that the ranges stand for.
std::vector<int> expand(const Group& group, std::span<const RankRange> ranges);

Ref<Group> include(const Group& group, std::span<const int> ranks);
Ref<Group> exclude(const Group& group, std::span<const int> ranks);

// These two give `first` itself if that is the answer.
Ref<Group> unite(Group& first, const Group& second);
Ref<Group> intersect(Group& first, const Group& second);
Ref<Group> subtract(const Group& first, const Group& second);

/// The rank in `to` of a member of `from`, or `undefined`.
inline int translate(const Group& from, int rank, const Group& to) {
  check_rank(from, rank);
  return to.rank_of(from.world_rank(rank));
}
/// Whether every member of `part` is in `whole`.
bool contains(const Group& whole, const Group& part) noexcept;

Likeness compare_members(const Group& first, const Group& second) noexcept;
inline Likeness compare(const Group& first, const Group& second) noexcept {
  return &first == &second ? Likeness::identical : compare_members(first, second);
}

/// The members' world ranks.
std::vector<int> members(const Group& group);

}  // namespace weft::groups
