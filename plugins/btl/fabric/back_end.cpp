#include <array>
#include <csignal>
#include <cstdlib>

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>

#include <weft/fabric/back_end.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/framework/descriptor.hpp>

namespace weft::btl::fabric {
namespace {

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return files;
}

bool port_is_up(const std::string& state_file) {
  constexpr char active = '4';  // the file reads "4: ACTIVE"
  const Descriptor file(::open(state_file.c_str(), O_RDONLY | O_CLOEXEC));
  char state = 0;
  return file && ::read(file.get(), &state, 1) == 1 && state == active;
}

/// Puts every signal's action, and this thread's signal stack, back as they were.
class KeptSignals {
 public:
  KeptSignals() noexcept {
    for (int number = 1; number < NSIG; ++number) ::sigaction(number, nullptr, &actions_[number]);
    ::sigaltstack(nullptr, &stack_);
  }

  ~KeptSignals() {
    for (int number = 1; number < NSIG; ++number) {
      // Setting even the same action again can discard a pending signal.
      struct sigaction now {};
      ::sigaction(number, nullptr, &now);
      if (now.sa_handler != actions_[number].sa_handler) ::sigaction(number, &actions_[number], nullptr);
    }
    ::sigaltstack(&stack_, nullptr);
  }

  KeptSignals(const KeptSignals&) = delete;
  KeptSignals& operator=(const KeptSignals&) = delete;

 private:
  std::array<struct sigaction, NSIG> actions_{};
  stack_t stack_{};
};

/// It is never unloaded: the libraries leave threads and hooks behind.
const Plugin& load_back_end(std::string file) {
  file.insert(file.rfind('/'), "/back-ends");
  void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* descriptor = library == nullptr ? nullptr : ::dlsym(library, "weft_plugin");
  if (descriptor == nullptr) throw Error("cannot load the back end: {}", ::dlerror());
  return *static_cast<const Plugin*>(descriptor);
}

}  // namespace

TemporaryVariables::TemporaryVariables(const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (std::getenv(name) == nullptr) ::setenv(added_.emplace_back(name), value, 0);
  }
}

TemporaryVariables::~TemporaryVariables() {
  for (const char* name : added_) ::unsetenv(name);
}

bool has_rdma_hardware(const std::string& sysfs) {
  for (const std::string& state_file : files_matching(sysfs + "/class/infiniband/*/ports/*/state")) {
    if (port_is_up(state_file)) return true;
  }
  return !files_matching(sysfs + "/class/cxi/*").empty();  // Slingshot is no verbs device
}

Offer open_back_end(std::string_view name, const Variables& variables, const Settings& settings, Job& job) {
  if (job.size() == 1) return Decline{"the job has one rank"};
  if (!job.named() && !has_rdma_hardware()) return Decline{"this host has no RDMA hardware"};
  const KeptSignals signals;
  const TemporaryVariables environment(variables);
  return load_back_end(settings.catalog().plugin(Kind::info.name, name).path).open(settings, job);
}

}  // namespace weft::btl::fabric
