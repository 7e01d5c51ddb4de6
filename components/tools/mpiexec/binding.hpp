// Which CPUs each rank may use. The topology is read straight from sysfs, because loading hwloc's would take longer
// than the rest of a small job.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/runtime/resources.hpp>

#include "options.hpp"

namespace weft::tool {

/// A hardware thread, and the things that it is part of.
struct Cpu {
  int package;
  int numa_node;
  int core;  ///< The lowest hardware thread of its core.
  int number;
};

/// Where these CPUs are, sorted so that neighbours are adjacent.
std::vector<Cpu> survey(const runtime::CpuSet& cpus);

std::size_t count_cores(std::span<const Cpu> cpus);

/// One set for each rank, or nothing if the ranks are to stay unbound.
std::vector<runtime::CpuSet> plan_binding(std::span<const Cpu> cpus, std::size_t ranks, BindTo unit);

}  // namespace weft::tool
