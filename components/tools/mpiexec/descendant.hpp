// Watching a process that mpiexec did not start itself, and so cannot wait for.
#pragma once

#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <weft/framework/descriptor.hpp>

namespace weft::tool {

class Descendant {
 public:
  explicit Descendant(pid_t pid) noexcept : pid_(pid), process_(open_process(pid)) {}

  pid_t pid() const noexcept { return pid_; }
  /// Turns readable when it ends; -1 if it cannot be watched.
  int descriptor() const noexcept { return process_.get(); }

  /// How it ended, as waitpid() tells its parent. Before Linux 6.15 that is lost once the parent has been told.
  std::optional<int> status() const {
    const std::optional<int> status = status_as_zombie();
    return status ? status : status_once_reaped();
  }

 private:
  std::optional<int> status_as_zombie() const {
    constexpr std::size_t exit_code_field = 52 - 3;  // proc(5) calls the state, which follows the name, field 3
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid_)), line, '\0');
    std::istringstream rest(line.substr(line.rfind(')') + 1));
    const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
    if (fields.size() <= exit_code_field || fields[0] != "Z") return std::nullopt;
    return std::stoi(fields[exit_code_field]);
  }

  std::optional<int> status_once_reaped() const noexcept {
    constexpr std::uint64_t exit_wanted = 1 << 3;  // PIDFD_INFO_EXIT
    struct Info {                                  // the first version of pidfd_info, which older headers lack
      std::uint64_t mask = exit_wanted;
      std::array<std::uint32_t, 13> identities{};
      std::int32_t exit_code = 0;
    } info;
    if (::ioctl(process_.get(), _IOWR(0xff, 11, Info), &info) != 0 || (info.mask & exit_wanted) == 0)
      return std::nullopt;
    return info.exit_code;
  }

  pid_t pid_;
  Descriptor process_;
};

}  // namespace weft::tool
