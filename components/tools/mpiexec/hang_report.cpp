#include <algorithm>
#include <unordered_map>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <weft/runtime/rank_list.hpp>

#include "hang_report.hpp"

namespace weft::tool {
namespace {

using runtime::Testimony;
using Ranks = std::vector<int>;
using Testimonies = std::vector<Testimony>;

constexpr std::size_t most_groups = 40;
constexpr std::size_t most_in_a_row = 12;

/// The ranks in the order given, with the middle left out of a long row.
std::string in_a_row(const Ranks& ranks, std::string_view between) {
  std::string text = fmt::format("{}", ranks[0]);
  for (std::size_t i = 1; i < ranks.size(); ++i) {
    if (i == most_in_a_row - 2 && ranks.size() > most_in_a_row) {
      text += fmt::format("{}...", between);
      i = ranks.size() - 2;
    }
    text += fmt::format("{}{}", between, ranks[i]);
  }
  return text;
}

/// One name for the peers of a group's ranks.
std::string name_peers(const Ranks& group, const Testimonies& by_rank) {
  Ranks peers;
  for (const int rank : group) peers.push_back(by_rank[rank].peer);
  if (std::ranges::count(peers, peers[0]) == std::ssize(peers)) return fmt::format("rank {}", peers[0]);
  return fmt::format("ranks {} (in that order)", in_a_row(peers, ", "));
}

std::vector<Ranks> group_alike(const Testimonies& by_rank) {
  std::vector<Ranks> groups;
  std::unordered_map<std::string_view, std::size_t> group_for_text;
  for (int rank = 0; const Testimony& testimony : by_rank) {
    const auto [entry, is_new] = group_for_text.try_emplace(testimony.text, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(rank++);
  }
  return groups;
}

/// Ranks of which each waits for the next, ending with the first again; empty if there are none.
Ranks find_cycle(const Testimonies& by_rank) {
  const auto size = static_cast<int>(by_rank.size());
  Ranks reached_from(size, -1);
  for (int start = 0; start < size; ++start) {
    Ranks path;
    int rank = start;
    for (; rank >= 0 && rank < size && reached_from[rank] < 0; rank = by_rank[rank].blocked ? by_rank[rank].peer : -1) {
      reached_from[rank] = start;
      path.push_back(rank);
    }
    if (const auto first = std::ranges::find(path, rank); first != path.end()) {
      path.erase(path.begin(), first);
      path.push_back(rank);
      return path;
    }
  }
  return {};
}

}  // namespace

std::string hang_report(const Testimonies& by_rank) {
  std::string report = "mpiexec: where the ranks are:\n";
  const std::vector<Ranks> groups = group_alike(by_rank);
  for (const Ranks& group : std::span(groups).first(std::min(groups.size(), most_groups))) {
    std::string text = by_rank[group[0]].text;
    boost::replace_all(text, Testimony::peer_mark, name_peers(group, by_rank));
    boost::replace_all(text, "\n", "\n  ");
    report += fmt::format("  {}: {}\n", runtime::spell_ranks(group), text);
  }
  if (groups.size() > most_groups)
    report += fmt::format("  and {} more groups of ranks\n", groups.size() - most_groups);
  if (const Ranks cycle = find_cycle(by_rank); !cycle.empty()) {
    report += fmt::format("  a cycle, in which each rank waits for the next: {}\n", in_a_row(cycle, " -> "));
  }
  return report;
}

}  // namespace weft::tool
