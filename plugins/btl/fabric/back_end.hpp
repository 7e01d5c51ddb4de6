// A fabric library takes up to hundreds of milliseconds to load, and a job opens any plugin that it does not exclude.
// So the plugin proper links nothing, and the code that calls the library is a second shared object, its back end.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/btl/plugin.hpp>

namespace weft::btl::fabric {

/// Whether sysfs shows an RDMA device with a port that is up.
bool has_rdma_hardware(const std::string& sysfs = "/sys");

/// Environment variables, as name and value.
using Variables = std::vector<std::pair<const char*, const char*>>;

/// Sets those variables that the user has not, for as long as it lives. Some options can be given in no other way.
class TemporaryVariables {
 public:
  explicit TemporaryVariables(const Variables& variables);
  ~TemporaryVariables();
  TemporaryVariables(const TemporaryVariables&) = delete;
  TemporaryVariables& operator=(const TemporaryVariables&) = delete;

 private:
  std::vector<const char*> added_;
};

/// Loads and opens the back end of the plugin `name` with `variables` set, unless the job has no use for it.
/// The program keeps its signal handlers, whatever the library does.
Offer open_back_end(std::string_view name, const Variables& variables, const Settings& settings, Job& job);

}  // namespace weft::btl::fabric
