// The command line, in the spellings of both Open MPI and MPICH.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weft/framework/catalog.hpp>

#include "substitution.hpp"

namespace weft::tool {

enum class BindTo : std::uint8_t { share, none, hwthread, core, numa, package };

/// One of the parts that ':' separates.
struct Program {
  std::optional<int> ranks;
  std::string directory;
  Variables variables;
  CommandLine command;
};

struct Host {
  std::string name;
  std::optional<int> slots;
};

struct Options {
  enum class Action : std::uint8_t { run, help, version } action = Action::run;
  std::vector<Program> programs;
  Sources settings;
  Variables variables;  ///< For every program.
  BindTo bind_to = BindTo::share;
  bool tag_output = false;
  bool substitute = true;
  std::optional<double> timeout_seconds;

  std::vector<Host> hosts;
  std::optional<int> ranks_per_host;
  CommandLine hydra_words;  ///< Options that only Hydra can obey.
};

/// Throws an Error that names the word at fault.
Options parse_options(std::span<char* const> words);
std::string usage();

}  // namespace weft::tool
