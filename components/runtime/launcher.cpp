#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include <weft/framework/error.hpp>
#include <weft/runtime/launcher.hpp>
#include <weft/runtime/pmi_wire.hpp>
#include <weft/runtime/protocols.hpp>
#include <weft/runtime/resources.hpp>

namespace weft::runtime {
namespace {

constexpr std::string_view affinity_key = "runtime.affinity";

/// A job of one rank, started with no launcher.
class Alone final : public Launcher {
 public:
  int rank() const noexcept override { return 0; }
  int size() const noexcept override { return 1; }
  std::optional<int> app_number() override { return std::nullopt; }
  std::optional<int> universe_size() override { return 1; }
  int host_of(int /*rank*/) override { return 0; }
  int local_size() override { return 1; }
  bool crowded() override { return false; }

  void put(std::string_view key, Bytes value) override { store_[std::string(key)].assign(value.begin(), value.end()); }
  std::vector<std::byte> get(int rank, std::string_view key) override {
    const auto found = store_.find(key);
    if (rank != 0 || found == store_.end()) throw Error("rank {} has not published '{}'", rank, key);
    return found->second;
  }

  void begin_fence() override {}
  bool fence_passed() override { return true; }
  int descriptor() const noexcept override { return -1; }
  void finalize() override {}
  [[noreturn]] void abort(int exit_code) noexcept override {
    flush_standard_streams();
    std::_Exit(exit_status_for(exit_code));
  }

 private:
  std::map<std::string, std::vector<std::byte>, std::less<>> store_;
};

/// Running on regardless would make as many jobs of one rank as there are tasks, each of which seems to succeed.
void refuse_if_one_of_several() {
  for (const char* name : {"SLURM_STEP_NUM_TASKS", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "FLUX_JOB_SIZE"}) {
    const char* value = std::getenv(name);
    if (value != nullptr && pmi::to_number(value) > 1) {
      throw Error(
          "this process is one of {} tasks ({}), but its launcher offers no way to reach the others: start it with "
          "mpiexec, `srun --mpi=pmi2` or `srun --mpi=pmix`, or unset {} to run it alone",
          value, name, name);
    }
  }
}

}  // namespace

std::unique_ptr<Launcher> connect_to_launcher() {
  raise_file_limit();
  if (std::getenv("PMI_FD") != nullptr || std::getenv("PMI_PORT") != nullptr) return connect_by_pmi();
  if (std::getenv("PMIX_NAMESPACE") != nullptr) {
#ifdef WEFT_WITH_PMIX
    return connect_by_pmix();
#else
    throw Error("the launcher speaks PMIx, but this Weft was built without it: use mpiexec or `srun --mpi=pmi2`");
#endif
  }
  refuse_if_one_of_several();
  return std::make_unique<Alone>();
}

int number_in_environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw Error("the launcher did not set {}", name);
  if (const auto number = pmi::to_number(value)) return *number;
  throw Error("{}={} is not a number", name, value);
}

void publish_affinity(Launcher& launcher) {
  const CpuSet cpus = affinity();
  Bytes mask = bytes_of(cpus);
  while (mask.back() == std::byte{0}) mask = mask.first(mask.size() - 1);
  launcher.put(affinity_key, mask);
}

bool pooled_cpus_outnumbered(Launcher& launcher) {
  const int host = launcher.host_of(launcher.rank());
  std::vector<int> neighbours;
  for (int rank = 0; rank < launcher.size(); ++rank) {
    if (launcher.host_of(rank) == host) neighbours.push_back(rank);
  }
  CpuSet pool = affinity();
  for (const int rank : neighbours) {
    if (pool.count() >= neighbours.size()) break;
    if (rank == launcher.rank()) continue;
    std::vector<std::byte> mask = launcher.get(rank, affinity_key);
    mask.resize(sizeof(CpuSet));
    pool |= load<CpuSet>(mask.data());
  }
  return outnumber(neighbours.size(), pool);
}

void flush_standard_streams() noexcept {
  std::cout.flush();
  std::clog.flush();
  // Not fflush(nullptr), which would wait for a thread that is blocked reading stdin.
  std::fflush(stdout);
  std::fflush(stderr);
}

void die_orphaned() noexcept {
  std::raise(SIGKILL);
  std::_Exit(EXIT_FAILURE);  // the first process of a container ignores even that signal
}

}  // namespace weft::runtime
