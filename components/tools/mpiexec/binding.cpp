#include <algorithm>
#include <fstream>
#include <memory>
#include <tuple>

#include <dirent.h>
#include <fmt/core.h>

#include <weft/runtime/pmi_wire.hpp>

#include "binding.hpp"

namespace weft::tool {
namespace {

using runtime::CpuSet;

int first_number_in(const std::string& path, int otherwise) {
  int number = 0;
  return std::ifstream(path) >> number ? number : otherwise;
}

/// A CPU's folder holds a link named after its node.
int numa_node_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = entries ? ::readdir(entries.get()) : nullptr) {
    constexpr std::string_view prefix = "node";
    const std::string_view name = entry->d_name;
    if (name.starts_with(prefix)) return runtime::pmi::to_number(name.substr(prefix.size())).value_or(0);
  }
  return 0;
}

/// The CPUs of each core, say, if `unit` is the core.
std::vector<CpuSet> group_by(std::span<const Cpu> cpus, int Cpu::*unit) {
  std::vector<int> seen;
  std::vector<CpuSet> groups;
  for (const Cpu& cpu : cpus) {
    const auto index = static_cast<std::size_t>(std::ranges::find(seen, cpu.*unit) - seen.begin());
    if (index == seen.size()) {
      seen.push_back(cpu.*unit);
      groups.emplace_back();
    }
    groups[index].set(static_cast<std::size_t>(cpu.number));
  }
  return groups;
}

/// Splits the units into runs whose lengths differ by one at most.
std::vector<CpuSet> share_out(const std::vector<CpuSet>& units, std::size_t ranks) {
  std::vector<CpuSet> shares(ranks);
  for (std::size_t unit = 0; unit < units.size(); ++unit) shares[unit * ranks / units.size()] |= units[unit];
  return shares;
}

/// Gives each rank one unit. Where they must share, neighbouring ranks do.
std::vector<CpuSet> one_each(const std::vector<CpuSet>& units, std::size_t ranks) {
  std::vector<CpuSet> sets(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) sets[rank] = units[rank * std::min(units.size(), ranks) / ranks];
  return sets;
}

}  // namespace

std::vector<Cpu> survey(const CpuSet& cpus) {
  std::vector<Cpu> found;
  for (int number = 0; number < static_cast<int>(cpus.size()); ++number) {
    if (!cpus[static_cast<std::size_t>(number)]) continue;
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}", number);
    const int core = first_number_in(folder + "/topology/thread_siblings_list", number);
    if (const auto sibling = std::ranges::find(found, core, &Cpu::core); sibling != found.end()) {
      found.push_back({sibling->package, sibling->numa_node, core, number});
    } else {
      const int package = first_number_in(folder + "/topology/physical_package_id", 0);
      found.push_back({package, numa_node_in(folder), core, number});
    }
  }
  std::ranges::sort(found, {},
                    [](const Cpu& cpu) { return std::tie(cpu.package, cpu.numa_node, cpu.core, cpu.number); });
  return found;
}

std::size_t count_cores(std::span<const Cpu> cpus) { return group_by(cpus, &Cpu::core).size(); }

std::vector<CpuSet> plan_binding(std::span<const Cpu> cpus, std::size_t ranks, BindTo unit) {
  switch (unit) {
    case BindTo::share:
      if (ranks > cpus.size()) break;
      return share_out(group_by(cpus, ranks <= count_cores(cpus) ? &Cpu::core : &Cpu::number), ranks);
    case BindTo::hwthread:
      return one_each(group_by(cpus, &Cpu::number), ranks);
    case BindTo::core:
      return one_each(group_by(cpus, &Cpu::core), ranks);
    case BindTo::numa:
      return one_each(group_by(cpus, &Cpu::numa_node), ranks);
    case BindTo::package:
      return one_each(group_by(cpus, &Cpu::package), ranks);
    case BindTo::none:
      break;
  }
  return {};
}

}  // namespace weft::tool
