#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <weft/datatype/few.hpp>
#include <weft/datatype/type_map.hpp>

namespace weft::datatype {

enum class Combiner : std::uint8_t {
  named,
  dup,
  contiguous,
  vector,
  hvector,
  indexed,
  hindexed,
  indexed_block,
  hindexed_block,
  struct_,
  subarray,
  darray,
  f90_real,
  f90_complex,
  f90_integer,
  resized,
};

/// The call that made a type, with its arguments sorted as MPI_Type_get_contents returns them.
struct Recipe {  // NOLINT(bugprone-exception-escape): moving a Few allocates nothing
  Combiner combiner = Combiner::named;
  Few<int, 16> integers;
  Few<std::ptrdiff_t, 4> addresses;
  Few<std::ptrdiff_t, 4> large_counts;
  Few<Ref<const Datatype>, 4> types;
};

/// What never changes about a datatype.
struct Description : boost::intrusive_ref_counter<Description, boost::thread_unsafe_counter> {
  Description(TypeMap&& type_map, Combiner combiner) noexcept : map(std::move(type_map)) { recipe.combiner = combiner; }

  TypeMap map;
  Recipe recipe;
};

inline const TypeMap& map_of(const Datatype& type) noexcept { return type.description().map; }
inline const Recipe& recipe_of(const Datatype& type) noexcept { return type.description().recipe; }

/// Whether the library owns it: a named type, or one chosen by Fortran precision and range.
inline bool is_permanent(const Datatype& type) noexcept {
  const Combiner combiner = recipe_of(type).combiner;
  return combiner == Combiner::named || combiner == Combiner::f90_real || combiner == Combiner::f90_complex ||
         combiner == Combiner::f90_integer;
}

}  // namespace weft::datatype
