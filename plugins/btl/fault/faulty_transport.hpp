#pragma once

#include <cstdint>
#include <memory>

#include <weft/btl/transport.hpp>

#include "schedule.hpp"

namespace weft::btl::fault {

struct Plan {
  std::uint64_t seed = 0;
  Faults faults;
  Cuts cuts;
  /// The one rail of each peer that may be cut; negative for all of them.
  std::int64_t cut_rail = -1;
};

/// Puts `inner` behind the faults of `plan`. Rails are cut where fragments leave, since only that end knows the rail.
/// Everything else is done where they arrive, so the inner transport's room and back-pressure stay as they are.
std::unique_ptr<Transport> make_faulty(std::unique_ptr<Transport> inner, Peer rank, const Plan& plan);

}  // namespace weft::btl::fault
