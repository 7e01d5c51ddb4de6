#pragma once

#include <string_view>

namespace weft {

/// The build reads the project's version from this line.
inline constexpr std::string_view version = "0.3.0";

}  // namespace weft
