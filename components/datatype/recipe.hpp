#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/datatype/datatype.hpp>
#include <weft/datatype/few.hpp>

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
  std::vector<std::ptrdiff_t> large_counts;
  Few<Ref<const Datatype>, 4> types;
};

}  // namespace weft::datatype
