// Starting a program so that it loads Weft in place of the MPI library that it was built for.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace weft::tool {

using CommandLine = std::vector<std::string>;
using Variables = std::vector<std::pair<std::string, std::string>>;

void set_variables(const Variables& variables);

/// Sets the variables that make the next program, and whatever it starts, load Weft.
void substitute_weft();

/// The executable file that a word names, by itself or in PATH. Empty if there is none.
std::string locate_program(const std::string& word);

/// The command could not be started.
struct StartFailure {
  std::string reason;
  int status;  ///< As a shell would give it: 127 if there is no such program, otherwise 126.
};

/// Replaces this process with `command`, which is looked for in PATH and then in the working directory.
[[nodiscard]] StartFailure execute(const CommandLine& command);

}  // namespace weft::tool
