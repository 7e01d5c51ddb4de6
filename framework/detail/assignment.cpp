#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>

#include <unistd.h>

#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/detail/text.hpp>

namespace weft::detail {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// The site's file and the user's, where they exist.
std::vector<std::string> standard_files() {
  std::vector<std::string> files{install_prefix() + "/etc/weft/weft.yaml"};
  // A relative folder would be looked for in the working directory.
  if (const auto folder = variable("XDG_CONFIG_HOME"); folder.starts_with('/')) {
    files.push_back(folder + "/weft/weft.yaml");
  } else if (const auto home = variable("HOME"); home.starts_with('/')) {
    files.push_back(home + "/.config/weft/weft.yaml");
  }
  std::erase_if(files, [](const std::string& file) { return ::access(file.c_str(), F_OK) != 0; });
  return files;
}

std::vector<Assignment> read_environment() {
  std::vector<Assignment> assignments;
  std::map<std::string, std::size_t> places;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (lower_case(text.substr(0, variable_prefix.size())) != lower_case(variable_prefix)) continue;
    const auto equals = text.find('=');
    if (equals == text.npos) continue;
    const auto written = text.substr(0, equals);
    Assignment next{.name = canonical_name(written.substr(variable_prefix.size())),
                    .texts = {std::string(text.substr(equals + 1))},
                    .source = std::string(written)};
    const Assignment* same = nullptr;
    if (const auto [place, first] = places.emplace(next.name, assignments.size()); !first) {
      same = &assignments[place->second];
    }
    if (same != nullptr && same->texts != next.texts) {
      throw Error("{} and {} are one setting with two values; unset one of them", same->source, next.source);
    }
    assignments.push_back(std::move(next));
  }
  return assignments;
}

}  // namespace

std::string canonical_name(std::string_view written) {
  std::string name = lower_case(trimmed(written));
  std::ranges::replace_if(
      name, [](char letter) { return letter == '-' || letter == '.'; }, '_');
  if (name.ends_with("_select")) {
    for (const KindInfo& kind : Catalog::kinds()) {
      if (name == fmt::format("{}_select", kind.name)) return std::string(kind.name);
    }
  }
  return name;
}

std::vector<Assignment> read_assignments(const Sources& sources) {
  std::vector<Assignment> all;
  const auto append = [&all](std::vector<Assignment> more) { std::ranges::move(more, std::back_inserter(all)); };

  if (!sources.isolated && std::getenv(launched_variable) == nullptr) {
    for (const std::string& file : standard_files()) append(read_config_file(file));
  }
  const auto named = sources.config_file.empty() && !sources.isolated ? variable(config_variable) : sources.config_file;
  if (!named.empty()) append(read_config_file(named));
  if (!sources.isolated) append(read_environment());
  for (const auto& [name, value] : sources.mca) {
    all.push_back({.name = canonical_name(name), .texts = {value}, .source = "--mca"});
  }
  return all;
}

}  // namespace weft::detail
