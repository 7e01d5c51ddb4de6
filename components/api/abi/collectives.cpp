#include <algorithm>
#include <limits>

#include <weft/api/abi/collectives.hpp>
#include <weft/communicator/topology.hpp>

namespace weft::api {

void EqualBlocks::throw_negative_count(std::int64_t count, const char* name) {
  throw MpiError(ErrorClass::count, "a count for {} is {}, and must not be negative", name, count);
}

void ListedBlocks::add(std::int64_t count, std::int64_t displacement, std::ptrdiff_t unit, const Datatype& type) {
  if (count < 0) EqualBlocks::throw_negative_count(count, name_);
  std::ptrdiff_t offset = 0;
  if (__builtin_mul_overflow(displacement, unit, &offset)) {
    throw MpiError(ErrorClass::arg, "a displacement for {} is {}, which is beyond all memory", name_, displacement);
  }
  // With MPI_BOTTOM, the displacements are the addresses.
  const bool absolute = base == MPI_BOTTOM && offset != 0;
  Buffer block = to_buffer(absolute ? datatype::displace(nullptr, offset) : base, count, type, name_);
  if (!absolute) block.base = datatype::displace(block.base, offset);
  list_.push_back(block);
}

void require_distinct(const Buffer& outgoing, const Buffer& incoming) {
  if (outgoing.base == incoming.base && outgoing.type == incoming.type && outgoing.size() > 0) {
    throw MpiError(ErrorClass::buffer, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE");
  }
}

Neighbours neighbours_in(const Communicator& comm) {
  if (comm.topology == nullptr) throw MpiError(ErrorClass::topology, "the communicator has no topology");
  return {comm.topology->sources, comm.topology->destinations, std::holds_alternative<Grid>(comm.topology->shape)};
}

void reduce_local(const Buffer& in, const Buffer& inout, const Op& op) {
  op.require_defined_on(*in.type);
  op.combine(in, inout, inout);
}

namespace {

/// Calls a program's function without the engine lock, on as many elements at a time as its count can say.
template <class Count>
class FunctionOp : public collective::UserOp {
 protected:
  using UserOp::UserOp;
  virtual void call(void* in, void* inout, Count count, MPI_Datatype type) const = 0;

 private:
  void apply(const Buffer& in, const Buffer& inout) const final {
    constexpr std::size_t most = std::numeric_limits<Count>::max();
    const MPI_Datatype type = handle_of(*in.type);
    const progress::Unlocked unlocked;
    for (std::size_t done = 0; done < in.count; done += most) {
      const std::size_t count = std::min(most, in.count - done);
      call(collective::slice(in, done, count).base, collective::slice(inout, done, count).base,
           static_cast<Count>(count), type);
    }
  }
};

template <class Count>
class StandardOp final : public FunctionOp<Count> {
 public:
  using Function = void(void* in, void* inout, Count* count, MPI_Datatype* type);
  using Trampoline = void(void* in, void* inout, Count count, MPI_Datatype type, Function* function);

  StandardOp(Function* function, bool commutative)
      : FunctionOp<Count>(commutative), function_(&pointee(function, "user_fn")) {}

  Trampoline* trampoline = nullptr;

 private:
  void call(void* in, void* inout, Count count, MPI_Datatype type) const override {
    trampoline != nullptr ? trampoline(in, inout, count, type, function_) : function_(in, inout, &count, &type);
  }

  Function* function_;
};

}  // namespace

void op_create(MPI_User_function* function, bool commutative, Ref<Op>& op) {
  op = make_ref<StandardOp<int>>(function, commutative);
}

void op_create(MPI_User_function_c* function, bool commutative, Ref<Op>& op) {
  op = make_ref<StandardOp<MPI_Count>>(function, commutative);
}

#if WEFT_MPICH_ABI

namespace {

class StatefulOp final : public FunctionOp<MPI_Count> {
 public:
  StatefulOp(MPIX_User_function_x* function, MPIX_Destructor_function* destructor, bool commutative, void* state)
      : FunctionOp(commutative), function_(&pointee(function, "user_fn")), destructor_(destructor), state_(state) {}
  ~StatefulOp() override {
    if (destructor_ != nullptr) progress::defer(destructor_, state_);
  }

 private:
  void call(void* in, void* inout, MPI_Count count, MPI_Datatype type) const override {
    function_(in, inout, count, type, state_);
  }

  MPIX_User_function_x* function_;
  MPIX_Destructor_function* destructor_;
  void* state_;
};

}  // namespace

void op_create_x(MPIX_User_function_x* function, MPIX_Destructor_function* destructor, bool commutative, void* state,
                 Ref<Op>& op) {
  op = make_ref<StatefulOp>(function, destructor, commutative, state);
}

void op_set_cxx(Op& op, void* trampoline) {
  auto* standard = dynamic_cast<StandardOp<int>*>(&op);
  if (standard == nullptr) throw MpiError(ErrorClass::op, "op was not made by MPI_Op_create");
  standard->trampoline = reinterpret_cast<StandardOp<int>::Trampoline*>(trampoline);
}

#endif

}  // namespace weft::api
