#include <cstdio>
#include <cstdlib>

#include <weft/framework/catalog.hpp>
#include <weft/framework/error.hpp>
#include <weft/framework/version.hpp>

#include "handover.hpp"
#include "job.hpp"
#include "options.hpp"

namespace weft::tool {
namespace {

int complain(std::string_view reason, int status) {
  std::fputs(fmt::format("mpiexec: {}\n", reason).c_str(), stderr);
  return status;
}

int launch(Options options) {
  set_variables(options.variables);
  // A mistake in the settings is told once, here, and not by every rank after the program has begun.
  options.settings.skips_excluded = true;
  set_variables(Catalog(options.settings).environment());
  ::unsetenv("MPIEXEC_TIMEOUT");  // it is in the options now, and Hydra would apply it again

  if (const auto command = handover_command(options)) {
    const StartFailure failure = execute(*command);
    return complain(failure.reason, failure.status);
  }
  return run_job(std::move(options));
}

int run(std::span<char* const> words) {
  Options options = parse_options(words);
  if (options.action == Options::Action::run) return launch(std::move(options));
  fmt::print("{}", options.action == Options::Action::help ? usage() : fmt::format("mpiexec (Weft) {}\n", version));
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace weft::tool

int main(int count, char** words) {
  try {
    return weft::tool::run({words + 1, words + count});
  } catch (const std::exception& error) {
    return weft::tool::complain(error.what(), EXIT_FAILURE);
  }
}
