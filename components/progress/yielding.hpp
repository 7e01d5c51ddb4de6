#pragma once

#include <cstddef>

namespace weft::progress {

/// Lets other threads and ranks have the core, and the engine lock meanwhile.
void give_way() noexcept;

/// Has give_way() keep the `ranks` on this host spread evenly over their CPUs, if they outnumber those. This process is
/// number `index`. The kernel hardly moves a thread that keeps yielding, so a lopsided placement would last.
/// No rank is bound: one that computes goes wherever there is room.
void assign_seat(std::size_t index, std::size_t ranks);

}  // namespace weft::progress
