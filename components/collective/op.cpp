#include <array>
#include <string_view>

#include <weft/collective/op.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/progress/interlude.hpp>

namespace weft::collective {

using datatype::Buffer;
using datatype::Datatype;
using datatype::Reduction;

constinit Immortal<Registry<Object<Op>>> Op::registry;

namespace {

constexpr std::array<std::string_view, datatype::reduction_count> names{
    "MPI_MAX", "MPI_MIN",  "MPI_SUM",  "MPI_PROD",   "MPI_LAND",   "MPI_BAND",    "MPI_LOR",
    "MPI_BOR", "MPI_LXOR", "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP"};

/// How many elements of its basis an element of a derived type is, if they lie as in a C array; otherwise 0.
std::size_t array_length(const Datatype& type) noexcept {
  if (!type.basis()) return 0;
  const Datatype& basis = datatype::predefined(*type.basis());
  if (basis.size() == 0) return 0;
  const std::size_t length = type.size() / basis.size();
  const bool in_order = length == 1 || type.contiguous_count() > 0;
  return in_order && type.extent() == static_cast<std::ptrdiff_t>(length) * basis.extent() ? length : 0;
}

class PredefinedOp final : public Op {
 public:
  explicit PredefinedOp(Reduction reduction) : Op(reduction < Reduction::replace), reduction_(reduction) {}

  void require_defined_on(const Datatype& type) const override {
    if (reduction_ >= Reduction::replace) {
      throw MpiError(ErrorClass::op, "{} is for one-sided communication only", names[id()]);
    }
    if (!type.named() && array_length(type) == 0) {
      throw MpiError(ErrorClass::op, "{} needs a predefined datatype or an array of one; use MPI_Op_create for others",
                     names[id()]);
    }
    if (kernel_for(type) == nullptr) {
      throw MpiError(ErrorClass::op, "{} is not defined on {}", names[id()], datatype::traits(basis_of(type)).name);
    }
  }

  datatype::ReductionKernel kernel_on(const Datatype& type) const noexcept override {
    return type.named() ? kernel_for(type) : nullptr;
  }

  void combine(const Buffer& left, const Buffer& right, const Buffer& out) const override {
    const Datatype& type = *out.type;
    kernel_for(type)(left.data(), right.data(), out.data(), type.named() ? out.count : out.count * array_length(type));
  }

 private:
  static datatype::Predefined basis_of(const Datatype& type) noexcept {
    return type.named() ? static_cast<datatype::Predefined>(type.id()) : *type.basis();
  }

  datatype::ReductionKernel kernel_for(const Datatype& type) const noexcept {
    datatype::ReductionKernel& kernel = kernels_[static_cast<std::size_t>(basis_of(type))];
    if (kernel == nullptr) kernel = datatype::find_kernel(reduction_, basis_of(type));
    return kernel;
  }

  Reduction reduction_;
  mutable std::array<datatype::ReductionKernel, datatype::predefined_count> kernels_{};
};

// The registry is all that holds them, for ever.
[[maybe_unused]] const bool predefined_made = [] {
  for (std::size_t id = 0; id < datatype::reduction_count; ++id) {
    make_ref<PredefinedOp>(static_cast<Reduction>(id))->retain();
  }
  return true;
}();

}  // namespace

void UserOp::combine(const Buffer& left, const Buffer& right, const Buffer& out) const {
  if (out.count == 0) return;
  const progress::Interlude interlude;
  if (out.base == right.base) {
    apply(left, out);
  } else if (out.base == left.base) {
    apply(left, right);
    datatype::copy(right, out);
  } else {
    datatype::copy(right, out);
    apply(left, out);
  }
}

}  // namespace weft::collective
