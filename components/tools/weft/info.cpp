#include <array>

#include <nlohmann/json.hpp>
#include <yaml-cpp/emitter.h>

#include "command.hpp"

namespace weft::tool {
namespace {

using Json = nlohmann::ordered_json;
using Type = ParameterType;

std::string_view type_name(Type type) {
  constexpr std::array names{"flag", "integer", "real", "size", "duration", "text", "list", "path", "paths", "choice"};
  return names.at(static_cast<std::size_t>(type));
}

std::string source_of(const Setting& setting) { return setting.source.empty() ? "default" : setting.source; }

std::vector<const LoadedPlugin*> all_plugins(const Catalog& catalog) {
  std::vector<const LoadedPlugin*> all;
  for (const KindInfo& kind : Catalog::kinds()) {
    const auto plugins = catalog.plugins(kind.name);
    all.insert(all.end(), plugins.begin(), plugins.end());
  }
  return all;
}

void print_parameters(const Settings& settings, const std::string& owner) {
  fmt::print("\nParameters of {}\n", owner.empty() ? "Weft" : owner);
  for (const Setting* setting : settings.all()) {
    if (setting->owner != owner) continue;
    const Declaration& declared = setting->declaration;
    const std::string value = setting->spelled();
    const std::string range = setting->range();
    fmt::print("  {} = {}  ({})\n", declared.name, value.empty() ? "\"\"" : value, source_of(*setting));
    fmt::print("      {} [{}{}{}]\n", declared.help, type_name(declared.type), range.empty() ? "" : ": ", range);
  }
}

void print_listing(const Catalog& catalog) {
  fmt::print("Weft {} in {}\n\nPlugins, by priority\n", version, install_prefix());
  const auto plugins = all_plugins(catalog);
  for (const LoadedPlugin* plugin : plugins) {
    fmt::print("  {:<18}{:>5}  {}\n", plugin->title(), plugin->priority, plugin->descriptor.summary);
    if (!plugin->path.starts_with(catalog.plugin_folders().back() + '/')) fmt::print("{:27}{}\n", "", plugin->path);
    if (!plugin->left_out.empty()) fmt::print("{:27}({})\n", "", plugin->left_out);
  }
  if (plugins.empty()) fmt::print("  none in {}\n", catalog.plugin_folders().back());
  print_parameters(catalog.settings(), "");
  for (const LoadedPlugin* plugin : plugins) print_parameters(catalog.settings(), plugin->title());
}

Json json_value(const Setting& setting) {
  const Type type = setting.declaration.type;
  if (type == Type::flag) return setting.whole != 0;
  if (type == Type::real) return setting.real;
  if (type == Type::integer || type == Type::size || type == Type::duration) return setting.whole;
  return setting.is_list() ? Json(setting.items) : Json(setting.text);
}

void print_json(const Catalog& catalog) {
  Json plugins = Json::array();
  for (const LoadedPlugin* plugin : all_plugins(catalog)) {
    plugins.push_back({{"kind", plugin->descriptor.stamp.kind},
                       {"name", plugin->descriptor.name},
                       {"summary", plugin->descriptor.summary},
                       {"path", plugin->path},
                       {"priority", plugin->priority},
                       {"only_when_named", plugin->descriptor.only_when_named},
                       {"left_out", plugin->left_out}});
  }
  Json parameters = Json::object();
  for (const Setting* setting : catalog.settings().all()) {
    const Declaration& declared = setting->declaration;
    parameters[std::string(declared.name)] = {{"value", json_value(*setting)},
                                              {"source", source_of(*setting)},
                                              {"plugin", setting->owner},
                                              {"type", type_name(declared.type)},
                                              {"default", setting->spelled_default()},
                                              {"range", setting->range()},
                                              {"must_match", declared.must_match},
                                              {"help", declared.help}};
  }
  const Json all{{"version", version},
                 {"prefix", install_prefix()},
                 {"plugin_folders", catalog.plugin_folders()},
                 {"plugins", plugins},
                 {"parameters", parameters}};
  fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
}

// Defaults are written as comments: a priority that is set, even to its default, is no longer the plugin's to adjust.
void print_yaml(const Settings& settings) {
  fmt::print("# The settings of Weft {}. Those that are commented out have their default values.\n", version);
  for (const Setting* setting : settings.all()) {
    YAML::Emitter value;
    if (setting->is_list()) {
      value << YAML::Flow << YAML::BeginSeq;
      for (const std::string& item : setting->items) value << item;
      value << YAML::EndSeq;
    } else {
      value << setting->spelled();
    }
    fmt::print("{}{}: {}\n", setting->source.empty() ? "# " : "", setting->declaration.name, value.c_str());
  }
}

void print_value(const Setting& setting) {
  fmt::print("{}\n", setting.declaration.type == Type::size ? std::to_string(setting.whole) : setting.spelled());
}

class Info final : public Command {
 public:
  std::vector<Option> options() override {
    return {
        {"--get", &name_, "Print one effective value alone; a size is in bytes", "NAME", false, "format"},
        {.names = "--json", .target = &json_, .help = "Print everything as JSON", .group = "format"},
        {.names = "--yaml", .target = &yaml_, .help = "Print the settings as a config file", .group = "format"},
    };
  }

  int run(const Sources& sources) override {
    const Catalog catalog(sources);
    if (name_ != not_asked) {
      print_value(catalog.settings().find(name_));
    } else if (json_) {
      print_json(catalog);
    } else if (yaml_) {
      print_yaml(catalog.settings());
    } else {
      print_listing(catalog);
    }
    return 0;
  }

 private:
  /// No argument can hold a NUL, whereas an empty one is a mistake to report.
  static constexpr std::string_view not_asked{"\0", 1};

  std::string name_{not_asked};
  bool json_ = false;
  bool yaml_ = false;
};

const Subcommand<Info> registered{"info", "List the plugins, and each parameter with its value and source"};

}  // namespace
}  // namespace weft::tool
