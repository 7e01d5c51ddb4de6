// Making communicators. Each call is collective over its parent unless it says otherwise, and gives null to a process
// that is no member of the result. A child starts with its parent's error handler.
#pragma once

#include <weft/communicator/communicator.hpp>
#include <weft/request/request.hpp>

namespace weft::construction {

/// The same groups, and nothing else of the parent's. Seldom communicates.
Ref<Communicator> congruent(Communicator& parent);
/// Also the topology and the attributes.
Ref<Communicator> duplicate(Communicator& parent);

struct PendingDuplicate {
  Ref<Communicator> communicator;
  /// Completes when it can be used; null if it can already.
  request::Request* request;
};
PendingDuplicate start_duplicate(Communicator& parent);

/// `colour` is `undefined` or not negative.
Ref<Communicator> split(Communicator& parent, int colour, int key);
/// Members of an intracommunicator may give different groups, if those are disjoint.
Ref<Communicator> create(Communicator& parent, Ref<Group> group);
/// Collective over `group` alone. `tag` tells concurrent calls apart.
Ref<Communicator> create_among(Communicator& parent, Group& group, int tag);

/// How the leader of one group reaches that of the other.
struct Bridge {
  Communicator* communicator;
  int remote_leader;
  int tag;
};
/// An intercommunicator; collective over both sides. Only the leader looks at `bridge`.
Ref<Communicator> connect(Communicator& side, int leader, const Bridge& bridge);
Ref<Communicator> merge(Communicator& inter, bool high);

}  // namespace weft::construction
