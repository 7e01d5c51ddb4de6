// One description of a collective call serves its blocking, nonblocking and persistent forms, and every plugin.
#pragma once

#include <cstdint>
#include <span>

#include <weft/collective/blocks.hpp>
#include <weft/collective/op.hpp>

namespace weft::collective {

/// A `v` form, which also stands for `w`, is one where blocks may differ in size.
enum class Collective : std::uint8_t {
  barrier,
  bcast,  ///< Both sides are the one buffer.
  gather,
  gatherv,
  scatter,
  scatterv,
  allgather,
  allgatherv,
  alltoall,
  alltoallv,
  neighbour_allgather,
  neighbour_alltoall,
  reduce,
  allreduce,
  reduce_scatter,  ///< The blocks of `send` follow one another, one for each rank of the local group.
  scan,
  exscan,
};

/// Ranks of the communicator, or proc_null, in the order of the blocks.
struct Neighbours {
  std::span<const int> sources;
  std::span<const int> destinations;
  /// They come in pairs, and what is sent to one side arrives from the other.
  bool cartesian = false;
};

/// Its arguments have been checked. For MPI_IN_PLACE, the side that was left out names the memory where its data is or
/// stays: the rank's own block in a gather, scatter or allgather, and otherwise the receive buffer.
struct Call {
  Collective what;
  Blocks send;
  Blocks receive;
  /// A rank; on an intercommunicator a rank of the remote group, root_self or proc_null.
  int root = 0;
  const Op* op = nullptr;
  bool in_place = false;
  const Neighbours* neighbours = nullptr;
};

}  // namespace weft::collective
