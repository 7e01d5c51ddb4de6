#include <algorithm>
#include <cstdlib>
#include <exception>
#include <filesystem>

#include <boost/dll/shared_library.hpp>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <weft/framework/catalog.hpp>
#include <weft/framework/descriptor.hpp>
#include <weft/framework/detail/loader.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/log.hpp>

namespace weft {
namespace {

constexpr const char* symbol = "weft_plugin";

std::string locate_prefix() {
  Dl_info library{};
  ::dladdr(symbol, &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
}

/// Found at once, since the library's path may be relative to a working directory that the program then leaves.
const std::string prefix_at_load = locate_prefix();

template <Plain T>
T read_at(const Descriptor& file, std::uint64_t offset) {
  T value;
  if (::pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) != sizeof value) {
    throw Error("the file is cut short");
  }
  return value;
}

/// Refuses what must not reach dlopen, which dies of SIGBUS on a segment past the end of the file.
void inspect_file(const std::string& path) {
  const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open it"));
  struct stat status {};
  checked(::fstat(file.get(), &status), "examine it");
  if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
  if ((status.st_mode & S_IWOTH) != 0) throw Error("it is world-writable (run `chmod o-w` on it)");

  const auto magic = read_at<std::array<char, SELFMAG + 1>>(file, 0);
  if (std::string_view(magic.data(), SELFMAG) != ELFMAG) throw Error("it is not a shared object");
  if (magic[EI_CLASS] != ELFCLASS64) throw Error("it is not built for a 64-bit machine");
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(file, header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset) throw Error("the file is cut short");
  }
}

/// An exception from a plugin's static initialiser cannot pass through dlopen, so the process has to end. While this
/// object lives, it ends by naming the file.
class LastWords {
 public:
  explicit LastWords(const std::string& path) : previous_(std::set_terminate(speak)) { loading = &path; }
  ~LastWords() { std::set_terminate(previous_); }

 private:
  [[noreturn]] static void speak() {
    const std::string cause = std::current_exception() ? detail::what_was_thrown() : "it called std::terminate";
    log::error("the plugin {} failed while it was being loaded: {}; remove it, or leave it out with its kind's list",
               *loading, cause);
    std::_Exit(EXIT_FAILURE);
  }

  static inline const std::string* loading = nullptr;
  std::terminate_handler previous_;
};

const std::byte* open_descriptor(const std::string& path) {
  const LastWords last_words(path);
  namespace mode = boost::dll::load_mode;
  // Bound now, so that a missing function is found here and not at its first call. Never unloaded, so that vtables and
  // exceptions from it stay valid.
  const auto now_and_for_good = mode::rtld_now | static_cast<mode::type>(RTLD_NODELETE);
  try {
    const boost::dll::shared_library library(std::filesystem::absolute(path), now_and_for_good);
    if (library.has(symbol)) return &library.get<const std::byte>(symbol);
  } catch (const std::system_error& error) {
    // The error code is the same whatever the cause. The cause is dlerror's text, which Boost puts in brackets.
    const std::string_view text = error.what();
    constexpr std::string_view opening = "(dlerror: ";
    const auto start = text.find(opening);
    if (start == text.npos) throw;
    throw Error("{}", text.substr(0, text.rfind(')')).substr(start + opening.size()));
  }
  throw Error("it is not a Weft plugin: it exports no `{}`", symbol);
}

void check_stamp(const Stamp& stamp) {
  const auto kinds = Catalog::kinds();
  const auto kind = std::ranges::find(kinds, stamp.kind, &KindInfo::name);
  if (kind == kinds.end()) throw Error("Weft {} has no plugins of kind {}", version, detail::shown(stamp.kind));
  if (stamp.interface_version != kind->interface_version) {
    throw Error("it was built for version {} of the {} interface, and this is version {}; rebuild it",
                stamp.interface_version, kind->name, kind->interface_version);
  }
}

void check_names(const Plugin<AnyKind>& plugin) {
  const auto require_plain = [](std::string_view name) {
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != name.npos) {
      throw Error("the name {} is not made of lower-case letters, digits and underscores", detail::shown(name));
    }
  };
  require_plain(plugin.name);
  const std::string prefix = fmt::format("{}_{}_", plugin.stamp.kind, plugin.name);
  for (const Declaration& parameter : plugin.parameters) {
    require_plain(parameter.name);
    if (!parameter.name.starts_with(prefix)) throw Error("its parameter {} must start with {}", parameter.name, prefix);
  }
}

}  // namespace

std::vector<std::string> detail::plugin_files_in(const std::string& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  if (error) throw Error("cannot read the folder {}: {}", folder, error.message());
  std::vector<std::string> files;
  for (const auto& entry : entries) {
    const bool hidden = entry.path().filename().native().starts_with('.');
    if (!hidden && entry.path().native().ends_with(".so")) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

Plugin<AnyKind> detail::load_plugin(const std::string& path) {
  inspect_file(path);
  const std::byte* const exported = open_descriptor(path);
  if (load<std::uint64_t>(exported) != Stamp{}.layout) {
    throw Error("its descriptor is not of the version that Weft {} reads; rebuild it", version);
  }
  check_stamp(load<Stamp>(exported));
  const auto plugin = load<Plugin<AnyKind>>(exported);
  check_names(plugin);
  if (plugin.open == nullptr) throw Error("its descriptor has no factory");
  return plugin;
}

std::string detail::what_was_thrown() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is not a std::exception";
  }
}

std::string install_prefix() { return prefix_at_load; }

}  // namespace weft
