#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include <unistd.h>

#include <weft/framework/error.hpp>
#include <weft/framework/host_name.hpp>

#include "handover.hpp"

namespace weft::tool {
namespace {

/// By BindTo. Equal shares are left to the site's own default.
constexpr std::array hydra_bindings{"", "none", "hwthread", "core", "numa", "socket"};
constexpr std::array slurm_bindings{"", "none", "threads", "cores", "ldoms", "sockets"};

void append(CommandLine& command, const CommandLine& words) {
  command.insert(command.end(), words.begin(), words.end());
}

bool is_this_host(const Host& host) {
  return host.name == "localhost" || host.name == "127.0.0.1" || host.name == host_name();
}

/// An allocation of just the node that this process runs on needs no srun.
bool has_allocation_elsewhere() {
  if (std::getenv("SLURM_JOB_ID") == nullptr) return false;
  const char* nodes = std::getenv("SLURM_JOB_NUM_NODES");
  return std::getenv("SLURMD_NODENAME") == nullptr || (nodes != nullptr && std::string_view(nodes) != "1");
}

/// What each task runs. The prefix is taken to be at the same path on every host, as the program is.
CommandLine task_command(const Program& program, const Options& options) {
  CommandLine command;
  if (!program.variables.empty()) command.emplace_back("env");
  for (const auto& [name, value] : program.variables) command.push_back(fmt::format("{}={}", name, value));
  if (options.substitute) append(command, {install_prefix() + "/bin/weft", "exec"});
  append(command, program.command);
  return command;
}

CommandLine under_hydra(const Options& options) {
  const std::string hydra = locate_program("mpiexec.hydra");
  if (hydra.find('/') == std::string::npos) {
    throw Error("this job needs Hydra to reach other hosts, but mpiexec.hydra is not in PATH (it comes with MPICH)");
  }
  CommandLine command{hydra};
  append(command, options.hydra_words);
  std::string hosts;
  for (const Host& host : options.hosts) {
    hosts += fmt::format("{}{}:{}", hosts.empty() ? "" : ",", host.name, host.slots.value_or(1));
  }
  if (!hosts.empty()) append(command, {"-hosts", hosts});
  if (options.ranks_per_host) append(command, {"-ppn", std::to_string(*options.ranks_per_host)});
  if (options.tag_output) command.emplace_back("-prepend-rank");
  if (options.bind_to != BindTo::share) {
    append(command, {"-bind-to", hydra_bindings.at(static_cast<std::size_t>(options.bind_to))});
  }
  for (const Program& program : options.programs) {
    if (&program != options.programs.data()) command.emplace_back(":");
    if (program.ranks) append(command, {"-n", std::to_string(*program.ranks)});
    if (!program.directory.empty()) append(command, {"-wdir", program.directory});
    append(command, task_command(program, options));
  }
  return command;
}

CommandLine under_srun(const Options& options) {
  const Program& program = options.programs.front();
  CommandLine command{"srun", "--mpi=pmi2", "--export=ALL", "--kill-on-bad-exit=1", "--input=0"};
  if (program.ranks) command.push_back(fmt::format("--ntasks={}", *program.ranks));
  if (options.ranks_per_host) command.push_back(fmt::format("--ntasks-per-node={}", *options.ranks_per_host));
  if (options.tag_output) command.emplace_back("--label");
  if (options.bind_to != BindTo::share) {
    command.push_back(fmt::format("--cpu-bind={}", slurm_bindings.at(static_cast<std::size_t>(options.bind_to))));
  }
  if (!program.directory.empty()) command.push_back("--chdir=" + program.directory);
  append(command, task_command(program, options));
  return command;
}

}  // namespace

std::optional<CommandLine> handover_command(const Options& options) {
  const bool by_name = !options.hosts.empty();
  const bool elsewhere = by_name ? !std::ranges::all_of(options.hosts, is_this_host) : has_allocation_elsewhere();
  if (!elsewhere && options.hydra_words.empty()) return std::nullopt;

  CommandLine command;
  if (options.timeout_seconds) {
    command = {"timeout", "--verbose", "--foreground", "--kill-after=5", fmt::format("{}", *options.timeout_seconds)};
  }
  // Hydra knows Slurm's allocations too, and can do there what one srun cannot.
  const bool for_hydra = by_name || !options.hydra_words.empty() || options.programs.size() > 1;
  append(command, for_hydra ? under_hydra(options) : under_srun(options));
  return command;
}

}  // namespace weft::tool
