// One description of a collective call serves its blocking, nonblocking and persistent forms, and every plugin.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/collective/op.hpp>
#include <weft/datatype/buffer.hpp>

namespace weft::collective {

using datatype::Buffer;

/// `count` elements of the same type, starting `offset` elements into `buffer`.
inline Buffer slice(const Buffer& buffer, std::size_t offset, std::size_t count) noexcept {
  Buffer part = buffer;
  part.address = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(buffer.address) +
                                              offset * static_cast<std::size_t>(buffer.type->extent()));
  part.count = count;
  return part;
}

/// One side of a call: a single buffer, or one for each rank or neighbour.
class Blocks {
 public:
  /// For a side that does not count on this rank, and is never looked at.
  Blocks() = default;
  /// A single buffer, or the first of equal blocks that follow one another.
  Blocks(const Buffer& first) noexcept : first_(first) {}
  /// The list need not outlive the call that is given it, even a nonblocking one.
  explicit Blocks(std::span<const Buffer> listed) noexcept : listed_(listed.data()) {}

  bool is_listed() const noexcept { return listed_ != nullptr; }
  const Buffer& first() const noexcept { return is_listed() ? *listed_ : first_; }
  Buffer operator[](std::size_t index) const noexcept {
    return is_listed() ? listed_[index] : slice(first_, index * first_.count, first_.count);
  }

 private:
  Buffer first_{};
  const Buffer* listed_ = nullptr;
};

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
///
///   collectives.run({Collective::allgather, Buffer{mine...}, Buffer{first of all...}});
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
