// A subcommand of `weft` is one source file in this folder, with a Command and its registration:
//
//   const Subcommand<Info> registered{"info", "List plugins and parameters"};
//
// Options are described as data, so that only main.cpp has to compile CLI11.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <weft/framework/catalog.hpp>

namespace weft::tool {

struct Option {
  std::string names;  ///< Such as "-n,--ranks". A name with no dash is a positional argument.
  /// A bool makes it a flag. A vector of vectors gets the words of each occurrence apart.
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*, std::vector<std::vector<std::string>>*>
      target;
  std::string help;
  std::string value_name;  ///< For --help, such as "FILE".
  bool required = false;
  std::string group;  ///< At most one option of a group may be given.
};

class Command {
 public:
  virtual ~Command() = default;

  /// Its own options. Every command also takes --config and --mca.
  virtual std::vector<Option> options() = 0;
  /// For a command that runs a program: where to put the first word that is no option, and all that follow it.
  virtual std::vector<std::string>* program() { return nullptr; }
  /// For one that has positional arguments as well as a program: where to put all that follows "--".
  virtual std::vector<std::string>* after_dashes() { return nullptr; }
  /// Returns the exit status. An exception is printed, and gives status 1.
  virtual int run(const Sources& sources) = 0;
};

void add_subcommand(const char* name, const char* summary, std::unique_ptr<Command> command);

template <class Implementation>
struct Subcommand {
  Subcommand(const char* name, const char* summary) {
    add_subcommand(name, summary, std::make_unique<Implementation>());
  }
};

}  // namespace weft::tool
