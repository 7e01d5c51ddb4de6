// From the arguments of a collective to its Call. Only what counts on this rank is looked at.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <boost/container/small_vector.hpp>

#include <weft/api/abi/arguments.hpp>
#include <weft/collective/call.hpp>

namespace weft::api {

using collective::Blocks;
using collective::Call;
using collective::Collective;
using collective::Neighbours;
using collective::Op;

/// One side of a call as it was given: a buffer, or equal blocks.
struct EqualBlocks {
  const void* base;
  std::int64_t count;
  MPI_Datatype type;
  const char* name;

  [[gnu::always_inline]] Buffer buffer() const {
    if (count < 0) throw_negative_count(count, name);
    return to_buffer(base, count, resolve<Datatype>(type, "the datatype"), name);
  }
  [[gnu::always_inline]] Blocks blocks(std::size_t /*how_many*/) const { return buffer(); }

  [[noreturn, gnu::cold]] static void throw_negative_count(std::int64_t count, const char* name);
};

/// The blocks of a side that names each. They are valid as long as this is.
class ListedBlocks {
 public:
  const void* base;

 protected:
  ListedBlocks(const void* given_base, const char* name) noexcept : base(given_base), name_(name) {}

  void add(std::int64_t count, std::int64_t displacement, std::ptrdiff_t unit, const Datatype& type);
  Blocks all() const noexcept { return Blocks({list_.data(), list_.size()}); }

 private:
  const char* name_;
  boost::container::small_vector<Buffer, 64> list_;
};

/// A side of a `v` form, or of a `w` form if `Types` is an array.
template <class Count, class Displacement, class Types>
class VariedBlocks : public ListedBlocks {
 public:
  VariedBlocks(const void* given_base, const Count* counts, const Displacement* displacements, Types types,
               const char* name) noexcept
      : ListedBlocks(given_base, name), counts_(counts), displacements_(displacements), types_(types) {}

  Blocks blocks(std::size_t how_many) {
    const auto counts = array(counts_, how_many, "the array of counts");
    const auto displacements = array(displacements_, how_many, "the array of displacements");
    if constexpr (std::is_same_v<Types, MPI_Datatype>) {
      const Datatype& type = resolve<Datatype>(types_, "the datatype");
      for (std::size_t i = 0; i < how_many; ++i) add(counts[i], displacements[i], type.extent(), type);
    } else {
      const auto types = array(types_, how_many, "the array of datatypes");
      for (std::size_t i = 0; i < how_many; ++i) {
        add(counts[i], displacements[i], 1, resolve<Datatype>(counts[i] == 0 ? MPI_BYTE : types[i], "a datatype"));
      }
    }
    return all();
  }

 private:
  const Count* counts_;
  const Displacement* displacements_;
  Types types_;
};

/// The operands of MPI_Reduce_scatter.
template <class Count>
class AdjoiningBlocks : public ListedBlocks {
 public:
  AdjoiningBlocks(const void* given_base, const Count* counts, MPI_Datatype type) noexcept
      : ListedBlocks(given_base, "sendbuf"), counts_(counts), type_(type) {}

  Blocks blocks(std::size_t how_many) {
    const Datatype& type = resolve<Datatype>(type_, "datatype");
    std::uint64_t offset = 0;
    for (const Count count : array(counts_, how_many, "recvcounts")) {
      add(count, static_cast<std::int64_t>(std::exchange(offset, offset + count)), type.extent(), type);
    }
    return all();
  }

 private:
  const Count* counts_;
  MPI_Datatype type_;
};

/// MPI_IN_PLACE where it is not allowed goes on to be refused as a buffer.
inline bool is_in_place(const void* base, const Context& comm) noexcept {
  return base == MPI_IN_PLACE && !comm.is_inter();
}

inline bool is_root(int root, const Context& comm) noexcept {
  return root == (comm.is_inter() ? root_self : comm.rank());
}

[[gnu::always_inline]] inline Call bcast_call(const EqualBlocks& data, int root) {
  const Buffer buffer = root == proc_null ? Buffer{} : data.buffer();
  return {Collective::bcast, buffer, buffer, root};
}

template <class Side>
[[gnu::always_inline]] inline Call gather_call(Collective what, const Context& comm, const EqualBlocks& mine, Side& all,
                                               int root) {
  Call call{.what = what, .root = root};
  if (is_root(root, comm)) {
    call.receive = all.blocks(comm.peers().size());
    call.in_place = is_in_place(mine.base, comm);
  }
  if (root >= 0) call.send = call.in_place ? call.receive[root] : mine.buffer();
  return call;
}

template <class Side>
[[gnu::always_inline]] inline Call scatter_call(Collective what, const Context& comm, Side& all,
                                                const EqualBlocks& mine, int root) {
  Call call = gather_call(what, comm, mine, all, root);
  std::swap(call.send, call.receive);
  return call;
}

template <class Side>
[[gnu::always_inline]] inline Call allgather_call(Collective what, const Context& comm, const EqualBlocks& mine,
                                                  Side& all) {
  const Blocks blocks = all.blocks(comm.peers().size());
  const bool in_place = is_in_place(mine.base, comm);
  return {
      .what = what, .send = in_place ? blocks[comm.rank()] : mine.buffer(), .receive = blocks, .in_place = in_place};
}

/// Throws if the two are the same memory.
void require_distinct(const Buffer& outgoing, const Buffer& incoming);

template <class Side>
[[gnu::always_inline]] inline Call alltoall_call(Collective what, const Context& comm, Side& outgoing, Side& incoming) {
  const Blocks receive = incoming.blocks(comm.peers().size());
  if (is_in_place(outgoing.base, comm)) return {.what = what, .send = receive, .receive = receive, .in_place = true};
  const Blocks send = outgoing.blocks(comm.peers().size());
  if (what == Collective::alltoall) require_distinct(send.first(), receive.first());
  return {what, send, receive};
}

/// Throws if the communicator has no topology.
Neighbours neighbours_in(const Communicator& comm);

template <class Outgoing, class Incoming>
Call neighbour_call(Collective what, const Neighbours& neighbours, Outgoing& outgoing, Incoming& incoming) {
  Call call{.what = what, .neighbours = &neighbours};
  if (!neighbours.destinations.empty()) call.send = outgoing.blocks(neighbours.destinations.size());
  if (!neighbours.sources.empty()) call.receive = incoming.blocks(neighbours.sources.size());
  return call;
}

[[gnu::always_inline]] inline Call reduce_call(const Context& comm, const EqualBlocks& mine, const EqualBlocks& result,
                                               const Op& op, int root) {
  Call call = gather_call(Collective::reduce, comm, mine, result, root);
  if (call.in_place) call.send = call.receive;
  if (!comm.is_inter() && root == comm.rank() && mine.base == result.base) call.in_place = true;
  if (root != proc_null) op.require_defined_on(*(root == root_self ? call.receive : call.send).first().type);
  call.op = &op;
  return call;
}

inline const void* operands(const void* mine, const void* result, const Context& comm) noexcept {
  return is_in_place(mine, comm) ? result : mine;
}

[[gnu::always_inline]] inline Call allreduce_call(Collective what, const Context& comm, const EqualBlocks& mine,
                                                  const EqualBlocks& result, const Op& op) {
  const Buffer receive = result.buffer();
  const Buffer send = to_buffer(operands(mine.base, result.base, comm), result.count, *receive.type, mine.name);
  op.require_defined_on(*receive.type);
  return {.what = what, .send = send, .receive = receive, .op = &op, .in_place = send.base == receive.base};
}

/// Rank 0 has no result, and needs no buffer for one.
inline Call exscan_call(const Context& comm, const EqualBlocks& mine, const EqualBlocks& result, const Op& op) {
  const bool has_no_result = comm.rank() == 0 && !is_in_place(mine.base, comm);
  return allreduce_call(Collective::exscan, comm, mine, has_no_result ? mine : result, op);
}

template <class Side>
[[gnu::always_inline]] inline Call reduce_scatter_call(const Context& comm, Side&& mine, void* result, const Op& op) {
  const Blocks send = mine.blocks(comm.group().size());
  const Buffer own = send[comm.rank()];
  const Buffer receive = to_buffer(result, static_cast<std::int64_t>(own.count), *own.type, "recvbuf");
  op.require_defined_on(*own.type);
  return {
      .what = Collective::reduce_scatter, .send = send, .receive = receive, .op = &op, .in_place = mine.base == result};
}

void reduce_local(const Buffer& in, const Buffer& inout, const Op& op);

void op_create(MPI_User_function* function, bool commutative, Ref<Op>& op);
void op_create(MPI_User_function_c* function, bool commutative, Ref<Op>& op);
#if WEFT_MPICH_ABI
void op_create_x(MPIX_User_function_x* function, MPIX_Destructor_function* destructor, bool commutative, void* state,
                 Ref<Op>& op);
/// Has an operation from MPI_Op_create called through the trampoline of MPICH's C++ binding.
void op_set_cxx(Op& op, void* trampoline);
#endif

}  // namespace weft::api
