#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include <sys/stat.h>
#include <unistd.h>

#include <weft/framework/catalog.hpp>
#include <weft/framework/error.hpp>

#include "substitution.hpp"

namespace weft::tool {
namespace {

/// With any audit module, glibc sizes static thread-local storage before it has seen the program's libraries. This much
/// room to spare suits jemalloc and its like; more would not fit a thread's smallest stack.
constexpr std::string_view spare_thread_storage = "glibc.rtld.optional_static_tls=4096";

bool is_program(const std::string& path) {
  struct stat file {};
  return ::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

/// A colon-separated variable with `item` in front of what it has, unless it is there already.
std::pair<std::string, std::string> prepended(const char* variable, std::string_view item) {
  const char* value = std::getenv(variable);
  const std::string_view list = value != nullptr ? value : "";
  if (list.find(item) != std::string_view::npos) return {variable, std::string(list)};
  return {variable, fmt::format("{}{}{}", item, list.empty() ? "" : ":", list)};
}

}  // namespace

std::string locate_program(const std::string& word) {
  if (word.find('/') == std::string::npos) {
    const char* search_path = std::getenv("PATH");
    std::istringstream folders(search_path != nullptr ? search_path : "/bin:/usr/bin");
    for (std::string folder; getline(folders, folder, ':');) {
      if (std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, word); is_program(path)) return path;
    }
  }
  return is_program(word) ? word : "";
}

void substitute_weft() {
  const std::string audit_module = install_prefix() + "/lib/libweft_audit.so";
  if (audit_module.find(':') != std::string::npos) throw Error("LD_AUDIT cannot hold the ':' in {}", audit_module);
  set_variables({prepended("LD_AUDIT", audit_module), prepended("GLIBC_TUNABLES", spare_thread_storage)});
}

void set_variables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (::setenv(name.c_str(), value.c_str(), 1) != 0) throw_system_error(fmt::format("set the variable '{}'", name));
  }
}

StartFailure execute(const CommandLine& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  if (errno == ENOENT) ::execv(words[0], words.data());
  const int cause = errno;
  return {fmt::format("cannot start {}: {}", command[0], std::generic_category().message(cause)),
          cause == ENOENT ? 127 : 126};
}

}  // namespace weft::tool
