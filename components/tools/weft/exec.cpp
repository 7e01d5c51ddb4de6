#include <cstdio>

#include <weft/framework/error.hpp>

#include "command.hpp"
#include "substitution.hpp"

namespace weft::tool {
namespace {

class Exec final : public Command {
 public:
  std::vector<Option> options() override { return {}; }
  std::vector<std::string>* program() override { return &program_; }

  int run(const Sources& sources) override {
    if (!program_.empty() && program_.front() == "--") program_.erase(program_.begin());
    if (program_.empty()) throw Error("no program was named: weft exec [OPTION...] PROGRAM [ARGUMENT...]");
    // Every task runs this, so it reads the settings only if it has some to add.
    Sources for_a_job = sources;
    for_a_job.skips_excluded = true;
    if (!sources.mca.empty() || !sources.config_file.empty()) set_variables(Catalog(for_a_job).environment());
    substitute_weft();
    const StartFailure failure = execute(program_);
    fmt::print(stderr, "weft: error: {}\n", failure.reason);
    return failure.status;
  }

 private:
  std::vector<std::string> program_;
};

const Subcommand<Exec> registered{"exec", "Run the program that follows on Weft, whichever MPI it was built for"};

}  // namespace
}  // namespace weft::tool
