#pragma once

#include "options.hpp"

namespace weft::tool {

/// Runs a job on this host, and returns its exit status once no process of it is left. If a signal ends the job, it
/// ends this process too.
int run_job(Options options);

}  // namespace weft::tool
