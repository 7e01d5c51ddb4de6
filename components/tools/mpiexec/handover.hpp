// Jobs beyond this host. Weft has no daemon of its own: it hands them to the launcher that the site already has.
#pragma once

#include <optional>

#include "options.hpp"

namespace weft::tool {

/// The command that runs the job under Hydra or srun, or nothing if it belongs on this host. Both pass on the
/// environment, and with it the settings.
std::optional<CommandLine> handover_command(const Options& options);

}  // namespace weft::tool
