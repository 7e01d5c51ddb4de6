#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/core/instruction_set.hpp>
#include <weft/datatype/predefined.hpp>

namespace weft::datatype {

enum class Reduction : std::uint8_t {
  max,
  min,
  sum,
  prod,
  land,
  band,
  lor,
  bor,
  lxor,
  bxor,
  minloc,
  maxloc,
  replace,
  no_op,
};

inline constexpr std::size_t reduction_count = static_cast<std::size_t>(Reduction::no_op) + 1;

/// out[i] = left[i] op right[i], for `count` elements that lie one extent apart, as in a C array. `out` may be either
/// input, but may not overlap one otherwise. No pointer need be aligned. As in MPI's `inout = in op inout`, `replace`
/// gives the left operand and `no_op` the right.
using ReductionKernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                                 std::size_t count) noexcept;

/// Null if the operation is not defined on the type. For a derived type, see Datatype::basis().
/// Every instruction set gives the same values.
ReductionKernel find_kernel(Reduction operation, Predefined type, InstructionSet set = best_instruction_set()) noexcept;

}  // namespace weft::datatype
