#pragma once

#include <limits>

namespace weft {

// The special ranks and tags as the library spells them. Each ABI translates its own to these.
inline constexpr int any_source = -1;
inline constexpr int any_tag = -2;
inline constexpr int proc_null = -3;
inline constexpr int root_self = -4;  ///< MPI_ROOT
inline constexpr int undefined = -32766;
inline constexpr int highest_tag = std::numeric_limits<int>::max();

}  // namespace weft
