#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include <weft/framework/catalog.hpp>
#include <weft/framework/descriptor.hpp>
#include <weft/framework/error.hpp>

#include "substitution.hpp"

namespace weft::tool {
namespace {

/// With any audit module, glibc sizes static thread-local storage before it has seen the program's libraries. This much
/// room to spare suits jemalloc and its like; more would not fit a thread's smallest stack.
constexpr std::string_view spare_thread_storage = "glibc.rtld.optional_static_tls=4096";

/// How far into a command the program may stand, behind wrappers such as `env` and `taskset`.
constexpr std::size_t most_wrapper_words = 32;

bool needs_vast_thread_storage(std::string_view library) {
  return library.starts_with("libtsan.so") || library.starts_with("liblsan.so");
}

bool is_program(const std::string& path) {
  struct stat file {};
  return ::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

/// The DT_NEEDED names of an ELF program; none for any other file.
std::vector<std::string> needed_libraries(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto read = [&](auto& into, std::size_t offset) {
    return ::pread(file.get(), &into, sizeof into, static_cast<off_t>(offset)) == sizeof into;
  };
  ElfW(Ehdr) header{};
  if (!read(header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};

  std::vector<ElfW(Phdr)> segments(header.e_phentsize == sizeof(ElfW(Phdr)) ? header.e_phnum : 0);
  for (std::size_t i = 0; i < segments.size(); ++i) read(segments[i], header.e_phoff + i * header.e_phentsize);
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == segments.end()) return {};

  std::vector<std::size_t> names;
  std::size_t strings = 0;
  ElfW(Dyn) entry{};
  for (std::size_t at = dynamic->p_offset; read(entry, at) && entry.d_tag != DT_NULL; at += sizeof entry) {
    if (entry.d_tag == DT_NEEDED) names.push_back(entry.d_un.d_val);
    if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
  }
  const auto holder = std::ranges::find_if(segments, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && strings - segment.p_vaddr < segment.p_filesz;
  });
  if (holder == segments.end()) return {};

  std::vector<std::string> libraries;
  for (const std::size_t name : names) {
    std::array<char, 64> text{};
    read(text, strings - holder->p_vaddr + holder->p_offset + name);
    libraries.emplace_back(text.begin(), std::ranges::find(text, '\0'));
  }
  return libraries;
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

void substitute_weft_for(const CommandLine& command) {
  for (const std::string& word : std::span(command).first(std::min(command.size(), most_wrapper_words))) {
    if (std::ranges::any_of(needed_libraries(locate_program(word)), needs_vast_thread_storage)) return;
  }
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
