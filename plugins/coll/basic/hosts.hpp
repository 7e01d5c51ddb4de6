// Which ranks of a communicator share a host.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <boost/circular_buffer.hpp>

#include <weft/collective/team.hpp>

namespace weft::collective::basic {

/// A communicator cut into parts, as one member sees it.
struct Partition {
  /// For each rank, the number of its part. Parts are numbered in the order of their first ranks.
  using Numbers = std::vector<int>;

  Partition(const Team& team, Numbers numbers);

  bool saves_messages() const noexcept {
    return leaders->size() > 1 && leaders->size() < static_cast<int>(part_of.size());
  }
  Team own_team() const noexcept { return {*members, place}; }

  Numbers part_of;
  int own_part;
  int place = 0;       ///< This rank's, among `members`.
  Ref<Group> members;  ///< Of this rank's part.
  Ref<Group> leaders;  ///< The first rank of each part.
};

struct Hosts {
  explicit Hosts(const Team& team);

  Ref<const Group> group;
  int rank;
  Partition whole;
  /// The largest subtrees of the ReductionTree that span no hosts. Their ranks follow one another.
  Partition subtrees;
};

/// Remembers the hosts of the groups that were last used.
class Atlas {
 public:
  /// Null if working within each host first would save nothing.
  std::shared_ptr<const Hosts> hosts_of(const Team& team);

 private:
  static constexpr std::size_t remembered = 16;

  std::optional<bool> job_spans_hosts_;  // a plugin may be opened outside any job
  boost::circular_buffer<std::shared_ptr<const Hosts>> recent_{remembered};
};

}  // namespace weft::collective::basic
