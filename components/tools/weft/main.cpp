#include <cstdio>
#include <map>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "command.hpp"

namespace weft::tool {
namespace {

constexpr int usage_error = 2;

struct Entry {
  std::string summary;
  std::unique_ptr<Command> command;
};

std::map<std::string, Entry>& subcommands() {
  static std::map<std::string, Entry> entries;
  return entries;
}

CLI::Option* add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else {
      return app.add_option(option.names, *target, option.help);
    }
  };
  CLI::Option* const added = std::visit(add, option.target)->required(option.required);
  return option.value_name.empty() ? added : added->type_name(option.value_name);
}

void describe(CLI::App& app, Command& command, Sources& sources) {
  std::multimap<std::string, CLI::Option*> groups;
  for (const Option& option : command.options()) {
    CLI::Option* const added = add_option(app, option);
    if (option.group.empty()) continue;
    for (auto [rival, end] = groups.equal_range(option.group); rival != end; ++rival) added->excludes(rival->second);
    groups.emplace(option.group, added);
  }
  app.add_option("--config", sources.config_file, "Read settings from this YAML file")->type_name("FILE");
  app.add_option("--mca", "Set a parameter; may be repeated")
      ->type_name("NAME VALUE")
      ->type_size(2)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  app.prefix_command(command.program() != nullptr);
}

int run_parsed(const CLI::App& app, Command& command, Sources& sources) {
  const auto& words = app.get_option("--mca")->results();
  for (std::size_t index = 0; index + 1 < words.size(); index += 2) {
    sources.mca.emplace_back(words[index], words[index + 1]);
  }
  if (auto* const program = command.program()) *program = app.remaining();
  const int status = command.run(sources);
  checked(std::fflush(stdout), "write the output");
  return status;
}

/// The words for CLI11, which wants them last first. Takes off a program that follows "--", and before it lets long
/// options have one dash, as mpiexec does.
std::vector<std::string> words_to_parse(const CLI::App& app, std::vector<std::string> words) {
  const auto entry = words.empty() ? subcommands().end() : subcommands().find(words.front());
  if (auto* const program = entry != subcommands().end() ? entry->second.command->after_dashes() : nullptr) {
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end()) program->assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
    const CLI::App& command = *app.get_subcommand(entry->first);
    for (std::string& word : words) {
      if (word.starts_with('-') && command.get_option_no_throw('-' + word) != nullptr) word.insert(0, "-");
    }
  }
  return {words.rbegin(), words.rend()};
}

int run(int argc, char** argv) {
  CLI::App app("Inspects and exercises Weft, an MPI library made of plugins.", "weft");
  app.set_version_flag("--version", fmt::format("weft {}", version));
  app.require_subcommand(0, 1);
  std::vector<std::string> warned;
  Sources sources{.warned = &warned};
  for (auto& [name, entry] : subcommands()) describe(*app.add_subcommand(name, entry.summary), *entry.command, sources);
  try {
    app.parse(words_to_parse(app, {argv + 1, argv + argc}));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return usage_error;
  }
  const CLI::App& chosen = *app.get_subcommands().front();
  return run_parsed(chosen, *subcommands().at(chosen.get_name()).command, sources);
}

}  // namespace

void add_subcommand(const char* name, const char* summary, std::unique_ptr<Command> command) {
  subcommands().emplace(name, Entry{summary, std::move(command)});
}

}  // namespace weft::tool

int main(int argc, char** argv) {
  try {
    return weft::tool::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: error: %s\n", error.what());
    return 1;
  }
}
