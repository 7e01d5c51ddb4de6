// Collectives across hosts, in stages, so that only one rank of a host talks to other hosts.
#pragma once

#include <memory>

#include "hosts.hpp"
#include "planner.hpp"

namespace weft::collective::basic {

/// Writes all stages of a call into one schedule, or returns false if it has none.
bool plan_by_host(const Hosts& hosts, const Tuning& tuning, const Call& call, Schedule& schedule);

/// Runs the stages of blocking calls one by one, so that another plugin can take those within a host.
std::unique_ptr<Shortcut> run_by_host(std::shared_ptr<const Hosts> hosts, const Tuning& tuning,
                                      Collectives& collectives);

}  // namespace weft::collective::basic
