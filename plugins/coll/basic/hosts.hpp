#pragma once

#include <memory>

#include <weft/collective/plugin.hpp>

namespace weft::collective::basic {

bool job_spans_hosts();

/// Runs blocking calls in stages, so that only one rank of a host talks to other hosts. Null where that saves nothing.
std::unique_ptr<Shortcut> stage_by_host(Collectives& collectives);

}  // namespace weft::collective::basic
