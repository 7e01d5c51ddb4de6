#include <algorithm>
#include <unordered_map>
#include <utility>

#include <weft/collective/reduction_tree.hpp>
#include <weft/communicator/world.hpp>

#include "hosts.hpp"

namespace weft::collective::basic {
namespace {

using Numbers = Partition::Numbers;

Numbers number_hosts(const Group& group) {
  std::unordered_map<int, int> numbers;
  Numbers hosts(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    const int host = world::launcher().host_of(group.world_rank(rank));
    hosts[rank] = numbers.try_emplace(host, static_cast<int>(numbers.size())).first->second;
  }
  return hosts;
}

/// The highest level of the ReductionTree at which no subtree spans hosts, or else single ranks. Each such subtree, and
/// the tree above them, is the ReductionTree of its own size, so reducing in stages keeps the bracketing.
Numbers subtrees_within(const Numbers& hosts) {
  const int size = static_cast<int>(hosts.size());
  const ReductionTree tree(size);
  int level = tree.height();
  const auto subtree = [&](int rank) { return level < 0 ? rank : tree.leaf_of(rank) >> level; };
  for (int rank = 1; rank < size; ++rank) {
    while (hosts[rank] != hosts[rank - 1] && subtree(rank) == subtree(rank - 1)) --level;
  }
  Numbers subtrees(size);
  for (int rank = 0; rank < size; ++rank) subtrees[rank] = subtree(rank);
  return subtrees;
}

}  // namespace

Partition::Partition(const Team& team, Numbers numbers) : part_of(std::move(numbers)), own_part(part_of[team.rank]) {
  std::vector<int> neighbours;
  std::vector<int> firsts;
  for (int rank = 0; rank < team.group.size(); ++rank) {
    if (part_of[rank] == static_cast<int>(firsts.size())) firsts.push_back(team.group.world_rank(rank));
    if (rank == team.rank) place = static_cast<int>(neighbours.size());
    if (part_of[rank] == own_part) neighbours.push_back(team.group.world_rank(rank));
  }
  members = make_ref<Group>(std::move(neighbours));
  leaders = make_ref<Group>(std::move(firsts));
}

Hosts::Hosts(const Team& team)
    : group(&team.group),
      rank(team.rank),
      whole(team, number_hosts(team.group)),
      subtrees(team, subtrees_within(whole.part_of)) {}

std::shared_ptr<const Hosts> Atlas::hosts_of(const Team& team) {
  if (!job_spans_hosts_) job_spans_hosts_ = world::launcher().local_size() != world::launcher().size();
  if (!*job_spans_hosts_) return nullptr;
  auto found = std::ranges::find_if(recent_, [&](const auto& hosts) { return hosts->group == &team.group; });
  if (found == recent_.end()) {
    recent_.push_front(std::make_shared<Hosts>(team));
    found = recent_.begin();
  }
  return (*found)->whole.saves_messages() ? *found : nullptr;
}

}  // namespace weft::collective::basic
