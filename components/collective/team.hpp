#pragma once

#include <weft/context/context.hpp>

namespace weft::collective {

/// Those who take part in a call: a communicator's members, or some of them.
struct Team {
  const Group& group;
  int rank;
  /// The other side of an intercommunicator, or null.
  const Group* remote = nullptr;
  bool is_whole_communicator = false;

  static Team of(const Context& context) noexcept {
    return {context.group(), context.rank(), context.is_inter() ? &context.peers() : nullptr, true};
  }

  int size() const noexcept { return group.size(); }
};

}  // namespace weft::collective
