#include <fstream>
#include <string>

#include <sched.h>
#include <sys/resource.h>

#include <weft/framework/error.hpp>
#include <weft/runtime/resources.hpp>

namespace weft::runtime {
namespace {

/// No quota is written "max" in version 2 of cgroups, and -1 in version 1.
std::optional<double> quota_of(const std::string& group, bool unified) {
  double quota = 0;
  double period = 0;
  if (unified) {
    std::ifstream(group + "/cpu.max") >> quota >> period;
  } else if (std::ifstream(group + "/cpu.cfs_quota_us") >> quota; quota > 0) {
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

CpuSet affinity() {
  CpuSet cpus;
  checked(::sched_getaffinity(0, sizeof cpus, reinterpret_cast<cpu_set_t*>(&cpus)), "read the CPU affinity");
  return cpus;
}

void set_affinity(const CpuSet& cpus) {
  checked(::sched_setaffinity(0, sizeof cpus, reinterpret_cast<const cpu_set_t*>(&cpus)), "set the CPU affinity");
}

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(memberships, id, ':') && getline(memberships, controllers, ':') && getline(memberships, path)) {
    const bool unified = controllers.empty();
    if (!unified && fmt::format(",{},", controllers).find(",cpu,") == std::string::npos) continue;
    if (path.ends_with('/')) path.pop_back();
    // A container sees its own group at the top of the mount, whatever the path says, so missing folders are normal.
    for (std::size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? path.npos : path.rfind('/', end - 1)) {
      const auto quota =
          quota_of(fmt::format("{}/sys/fs/cgroup/{}{}", root, controllers, path.substr(0, end)), unified);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

bool outnumber(std::size_t ranks, const CpuSet& cpus) {
  if (ranks <= 1) return false;
  if (ranks > cpus.count()) return true;
  const auto quota = cpu_quota();
  return quota && static_cast<double>(ranks) > *quota;
}

void raise_file_limit() noexcept {
  rlimit files{};
  if (::getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur == files.rlim_max) return;
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);  // if this is refused, running out later names the limit
}

}  // namespace weft::runtime
