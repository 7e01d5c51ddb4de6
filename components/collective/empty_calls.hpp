// The calls that a rank can leave at once.
#pragma once

#include <weft/collective/call.hpp>
#include <weft/context/context.hpp>

namespace weft::collective {

/// Whether only the two ends of a block know its size. Neither then waits for the other if it is empty.
constexpr bool is_sparse(Collective what) noexcept {
  return what == Collective::gatherv || what == Collective::scatterv || what == Collective::alltoallv;
}

/// Whether this rank has nothing to give, take or pass on. Unless the call is sparse, that holds on all ranks or none.
[[gnu::always_inline]] inline bool moves_nothing(const Call& call, const Context& comm) noexcept {
  const auto is_empty = [](const Blocks& side) { return side.first().count == 0 || side.first().size() == 0; };
  if (!is_empty(call.send) || !is_empty(call.receive)) return false;

  const bool is_inter = comm.is_inter();
  const bool is_root = call.root == (is_inter ? root_self : comm.rank());
  const auto peers = static_cast<std::size_t>(comm.peers().size());
  switch (call.what) {
    case Collective::barrier:
    case Collective::neighbour_allgather:
    case Collective::neighbour_alltoall:
      return false;
    case Collective::gatherv:
      return !is_root || call.receive.total_size(peers) == 0;
    case Collective::scatterv:
      return !is_root || call.send.total_size(peers) == 0;
    case Collective::allgatherv:  // no rank knows what the rest of its group gives to another group
      return !is_inter && call.receive.total_size(peers) == 0;
    case Collective::alltoallv:
      return call.send.total_size(peers) == 0 && call.receive.total_size(peers) == 0;
    case Collective::reduce_scatter:
      return call.send.total_size(comm.group().size()) == 0;
    case Collective::scan:
    case Collective::exscan:  // between groups they are still to be refused
      return !is_inter;
    default:
      return true;
  }
}

}  // namespace weft::collective
