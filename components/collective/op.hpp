#pragma once

#include <cstddef>

#include <weft/core/object.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/datatype/reduction.hpp>

namespace weft::collective {

/// What an MPI_Op stands for. The id of a predefined one is its datatype::Reduction.
class Op : public Object<Op> {
 public:
  static Immortal<Registry<Object<Op>>> registry;

  static Op& predefined(datatype::Reduction reduction) noexcept { return *find(static_cast<std::size_t>(reduction)); }

  virtual ~Op() = default;

  bool is_predefined() const noexcept { return id() < datatype::reduction_count; }
  /// Only ever reported: operands are never swapped.
  bool is_commutative() const noexcept { return commutative_; }

  /// Throws unless a reduction may use this operation on the type.
  virtual void require_defined_on(const datatype::Datatype& /*type*/) const {}
  /// What combine() calls for a predefined operation on a named type, for a caller with many operands; else null.
  virtual datatype::ReductionKernel kernel_on(const datatype::Datatype& /*type*/) const noexcept { return nullptr; }
  /// out = left op right, for three buffers of one type and count. `out` may be either operand; if it is `left`, then
  /// `right` may be overwritten.
  virtual void combine(const datatype::Buffer& left, const datatype::Buffer& right,
                       const datatype::Buffer& out) const = 0;

 protected:
  explicit Op(bool commutative) : commutative_(commutative) {}

 private:
  bool commutative_;
};

/// An operation that calls the program's function. The entry points derive one for each way of calling it.
class UserOp : public Op {
 public:
  void combine(const datatype::Buffer& left, const datatype::Buffer& right, const datatype::Buffer& out) const final;

 protected:
  using Op::Op;
  /// inout = in op inout
  virtual void apply(const datatype::Buffer& in, const datatype::Buffer& inout) const = 0;
};

}  // namespace weft::collective
