#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <weft/datatype/numbers.hpp>
#include <weft/datatype/type_map.hpp>

// The type maps of MPI's constructors. Counts and lengths must not be negative; all else is checked, and throws
// MpiError. Strides and displacements are in steps of `unit` bytes: the old type's extent, or 1 for the `h` forms.

namespace weft::datatype {

TypeMap duplicate(const Datatype& old);
TypeMap contiguous(std::ptrdiff_t count, const Datatype& old);
TypeMap vector(std::ptrdiff_t count, std::ptrdiff_t length, std::ptrdiff_t stride, std::ptrdiff_t unit,
               const Datatype& old);
TypeMap indexed(IndexList blocks, const Datatype& old);
TypeMap structure(Numbers lengths, Numbers displacements, std::span<Datatype* const> types);
TypeMap resized(const Datatype& old, std::ptrdiff_t lower_bound, std::ptrdiff_t extent);

enum class Order : std::uint8_t { c, fortran };

TypeMap subarray(Numbers sizes, Numbers subsizes, Numbers starts, Order order, const Datatype& old);

enum class Distribution : std::uint8_t { none, block, cyclic };

/// How one dimension of an array is dealt out.
struct Dealing {
  std::ptrdiff_t size;
  Distribution distribution;
  std::optional<int> block;  // empty for the default
  int processes;
};

TypeMap darray(int processes, int rank, std::span<const Dealing> dimensions, Order order, const Datatype& old);

enum class TypeClass : std::uint8_t { integer, real, complex, logical };

/// The Fortran type of that many bytes.
Datatype& match_size(TypeClass type_class, int size);

/// The permanent type that `selected_real_kind` or `selected_int_kind` would choose. Either number may be `undefined`.
Datatype& fortran_kind(TypeClass type_class, int precision, int range);

/// The pair type for MPI_MINLOC and MPI_MAXLOC with these members. Null if there is none.
Datatype* find_pair(const Datatype& value, const Datatype& index) noexcept;

}  // namespace weft::datatype
