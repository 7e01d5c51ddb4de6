#pragma once

#include <string>
#include <vector>

#include <weft/runtime/launcher.hpp>

namespace weft::tool {

/// Says what the ranks are waiting for, once for all that say the same, and names a cycle of waits if there is one.
std::string hang_report(const std::vector<runtime::Testimony>& by_rank);

}  // namespace weft::tool
