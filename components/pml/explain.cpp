#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include <weft/pml/explain.hpp>
#include <weft/pml/pml.hpp>
#include <weft/runtime/rank_list.hpp>

namespace weft::pml {
namespace {

using Ranks = std::vector<int>;

std::string route_to(Pml& pml, Peer peer) {
  try {
    return pml.route_to(peer);
  } catch (const Error&) {
    return "no transport";
  }
}

}  // namespace

std::string describe_routes(std::string preamble, Pml& pml, runtime::Launcher& launcher) {
  const int self = launcher.rank();
  std::map<std::string, Ranks> peers_by_route;
  std::set<Ranks*> on_this_host;
  for (Peer peer = 0; peer < launcher.size(); ++peer) {
    if (peer == self) continue;
    Ranks& peers = peers_by_route[route_to(pml, peer)];
    peers.push_back(peer);
    if (launcher.host_of(peer) == launcher.host_of(self)) on_this_host.insert(&peers);
  }
  // Counting itself among its neighbours, if it reaches them all alike, makes a rank's text the same as theirs.
  Ranks* const neighbours = on_this_host.size() == 1 ? *on_this_host.begin() : nullptr;
  if (neighbours != nullptr) neighbours->insert(std::ranges::lower_bound(*neighbours, self), self);

  preamble += fmt::format("  to itself: {}\n", route_to(pml, self));
  for (const auto& [route, peers] : peers_by_route) {
    preamble += fmt::format("  {} {}: {}\n", &peers == neighbours ? "among" : "to", runtime::spell_ranks(peers), route);
  }
  return preamble;
}

void print_grouped(const std::vector<std::string>& by_rank) {
  std::map<std::string_view, Ranks> groups;
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) groups[by_rank[rank]].push_back(static_cast<int>(rank));
  for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
    const Ranks& group = groups[by_rank[rank]];
    if (group.front() == static_cast<int>(rank))
      fmt::print(stderr, "weft: {}\n{}", runtime::spell_ranks(group), by_rank[rank]);
  }
}

}  // namespace weft::pml
