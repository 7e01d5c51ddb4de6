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

/// The ranks that the ranges stand for.
std::vector<int> expand(const Group& group, std::span<const RankRange> ranges);

Ref<Group> include(const Group& group, std::span<const int> ranks);
Ref<Group> exclude(const Group& group, std::span<const int> ranks);

Ref<Group> unite(const Group& first, const Group& second);
Ref<Group> intersect(const Group& first, const Group& second);
Ref<Group> subtract(const Group& first, const Group& second);

/// The rank in `to` of a member of `from`, or `undefined`.
int translate(const Group& from, int rank, const Group& to);
/// Whether every member of `part` is in `whole`.
bool contains(const Group& whole, const Group& part);
Likeness compare(const Group& first, const Group& second);

/// The members' world ranks.
std::vector<int> members(const Group& group);

}  // namespace weft::groups
