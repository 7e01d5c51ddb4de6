// What the operating system lets this process use.
#pragma once

#include <bitset>
#include <cstddef>
#include <optional>
#include <string>

namespace weft::runtime {

/// As many as Linux can be built for. Laid out as the kernel's affinity mask is.
using CpuSet = std::bitset<8192>;

CpuSet affinity();
void set_affinity(const CpuSet& cpus);

/// How many CPUs' worth of time the tightest enclosing cgroup allows, if any sets a quota. `root` stands for "/".
std::optional<double> cpu_quota(const std::string& root = "");

/// Whether `ranks` processes that share `cpus`, and this process's quota, cannot all run at once.
bool outnumber(std::size_t ranks, const CpuSet& cpus);

/// Raises the soft limit on open files to the hard one.
void raise_file_limit() noexcept;

}  // namespace weft::runtime
