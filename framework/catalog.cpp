#include <algorithm>
#include <cstdlib>
#include <deque>
#include <set>

#include <sys/stat.h>
#include <unistd.h>

#include <weft/framework/catalog.hpp>
#include <weft/framework/detail/loader.hpp>
#include <weft/framework/detail/table.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/log.hpp>

namespace weft {
namespace {

using detail::joined;
using detail::shown;
using detail::what_was_thrown;

constexpr PathsParameter plugin_path{.name = "plugin_path", .help = "Folders to search for plugins before lib/weft."};
constexpr ChoiceParameter log_level{
    .name = "log_level",
    .default_value = "warning",
    .choices = {"debug", "info", "warning", "error", "off"},
    .help = "The least serious kind of message that is written to stderr.",
};
const BuiltInParameters declared{plugin_path, log_level};

std::string priority_name(const Plugin<AnyKind>& plugin) {
  return fmt::format("{}_{}_priority", plugin.stamp.kind, plugin.name);
}

/// A kind's list: "a,b" for only those, "^a,b" for all others, or empty for all.
struct Filter {
  bool excludes = false;
  std::set<std::string, std::less<>> names;

  explicit Filter(const Setting& list) {
    const std::string text = detail::lower_case(joined(list.items, ","));
    excludes = text.starts_with('^');
    if (!excludes && text.find('^') != text.npos) {
      throw Error("{}: {}: {} mixes plugins to use with plugins to leave out; write either a,b or ^a,b", list.source,
                  list.declaration.name, shown(text));
    }
    for (std::string& name : detail::split(text, ",^ ")) names.insert(std::move(name));
    if (excludes && names.empty()) throw Error("{}: {}: '^' names no plugin", list.source, list.declaration.name);
  }

  bool leaves_out(std::string_view name) const { return !names.empty() && names.contains(name) == excludes; }

  /// One spelling for all lists of the same meaning, so that ranks can compare them.
  std::vector<std::string> items() const {
    std::vector<std::string> result(names.begin(), names.end());
    if (excludes) result[0].insert(0, "^");
    return result;
  }
};

struct Refusal {
  std::string path;
  std::string reason;

  std::string text() const { return fmt::format("the plugin {} is refused: {}", path, reason); }
  /// A file that did not load can be told only by its own name.
  bool may_be(std::string_view kind, std::string_view name) const {
    return path.ends_with(fmt::format("/{}_{}.so", kind, name)) || path.ends_with(fmt::format("/{}.so", name));
  }
};

}  // namespace

struct Catalog::State {
  detail::Table table;
  std::vector<detail::Assignment> assignments;
  std::vector<std::string> folders;
  std::vector<LoadedPlugin> plugins;
  std::vector<Refusal> refusals;
  std::set<std::pair<dev_t, ino_t>> files_seen;
  std::deque<std::string> skipped_names;  // which stand-in descriptors point into
  bool skips_excluded = false;

  void load(const std::vector<detail::Assignment>& given, const std::vector<std::string>& files, bool skipping) {
    skips_excluded = skipping;
    assignments = given;
    apply_early(log_level.name);
    log::set_level(static_cast<log::Level>(table.at(log_level.name).whole));
    apply_early(plugin_path.name);
    if (skipping) {
      for (const KindInfo& kind : kinds()) apply_early(kind.name);
    }
    find_plugins(files);
    apply_all();
    for (const KindInfo& kind : kinds()) select(kind.name);
  }

  /// The settings that govern the search are needed before the plugins have declared theirs.
  void apply_early(std::string_view name) {
    for (const auto& assignment : assignments) {
      if (assignment.name == name) table.apply(assignment);
    }
  }

  void find_plugins(const std::vector<std::string>& required_files) {
    for (const std::string& file : required_files) {
      add(file);
      if (!refusals.empty()) throw Error("{}", refusals[0].text());
    }
    const Setting& search_path = table.at(plugin_path.name);
    folders = search_path.items;
    for (const std::string& folder : folders) {
      try {
        add_folder(folder);
      } catch (const Error& error) {
        throw Error("{}: {}: {}", search_path.source, plugin_path.name, error.what());
      }
    }
    folders.push_back(install_prefix() + "/lib/weft");
    if (::access(folders.back().c_str(), F_OK) == 0) add_folder(folders.back());
  }

  void add_folder(const std::string& folder) {
    for (const std::string& file : detail::plugin_files_in(folder)) {
      if (!skips_excluded || !skip(file)) add(file);
    }
  }

  /// Goes by the file's name alone. Returns whether it is to stay unopened, and if so lists a stand-in.
  bool skip(const std::string& path) {
    const std::size_t start = path.rfind('/') + 1;
    const std::string stem = path.substr(start, path.rfind('.') - start);
    const auto concerns_it = [&](const detail::Assignment& it) { return (it.name + '_').starts_with(stem + '_'); };
    for (const KindInfo& kind : kinds()) {
      if (!stem.starts_with(fmt::format("{}_", kind.name))) continue;
      const std::string name = stem.substr(kind.name.size() + 1);
      if (!Filter(table.at(kind.name)).leaves_out(name) || std::ranges::any_of(assignments, concerns_it)) continue;
      if (find(kind.name, name) != nullptr) return true;
      plugins.push_back(
          {.descriptor = {.stamp = {.kind = kind.name}, .name = skipped_names.emplace_back(name)}, .path = path});
      return true;
    }
    return false;
  }

  static bool was_skipped(const LoadedPlugin& plugin) noexcept { return plugin.descriptor.open == nullptr; }

  /// For a plugin that another one wraps.
  void open_after_all(LoadedPlugin& plugin) try {
    const LoadedPlugin opened{.descriptor = detail::load_plugin(plugin.path)};
    if (opened.title() != plugin.title()) throw Error("it holds {}, despite its name", opened.title());
    declare_parameters(opened);
    plugin.descriptor = opened.descriptor;
    plugin.priority = opened.descriptor.priority;
  } catch (...) {
    throw Error("{}", Refusal{plugin.path, what_was_thrown()}.text());
  }

  void add(const std::string& path) {
    struct stat file {};
    if (::stat(path.c_str(), &file) == 0 && !files_seen.emplace(file.st_dev, file.st_ino).second) return;
    try {
      LoadedPlugin plugin{.descriptor = detail::load_plugin(path), .path = path};
      const auto& descriptor = plugin.descriptor;
      if (const LoadedPlugin* first = find(descriptor.stamp.kind, descriptor.name)) {
        throw Error("it repeats the name {}, which {} has", first->title(), first->path);
      }
      declare_parameters(plugin);
      log::debug("loaded {} from {}", plugin.title(), path);
      plugins.push_back(std::move(plugin));
    } catch (...) {
      refusals.push_back({path, what_was_thrown()});
    }
  }

  void declare_parameters(const LoadedPlugin& plugin) {
    const std::string name = priority_name(plugin.descriptor);
    std::vector<Declaration> parameters = plugin.descriptor.parameters;
    parameters.push_back(IntegerParameter{
        .name = name,
        .default_value = plugin.descriptor.priority,
        .min = -1'000'000,
        .max = 1'000'000,
        .help = "Its rank among the plugins of its kind; the highest wins.",
        .must_match = table.at(plugin.descriptor.stamp.kind).declaration.must_match,
    });
    table.declare(parameters, plugin.title());
  }

  void apply_all() {
    for (const auto& assignment : assignments) {
      try {
        table.apply(assignment);
      } catch (const Error& error) {
        throw Error("{}{}", error.what(), table.entries().contains(assignment.name) ? "" : refusals_as_notes());
      }
    }
    table.check_conflicts();
  }

  void select(std::string_view kind) {
    Setting& list = table.at(kind);
    const Filter filter(list);
    list.items = filter.items();
    for (const std::string& name : filter.names) {
      const bool only_refused = std::ranges::any_of(refusals, [&](const Refusal& it) { return it.may_be(kind, name); });
      if (find(kind, name) != nullptr || (filter.excludes && only_refused)) continue;
      throw Error("{}: {}: {}", list.source, kind, why_missing(kind, name));
    }
    for (LoadedPlugin& plugin : plugins) {
      if (plugin.descriptor.stamp.kind != kind) continue;
      if (!was_skipped(plugin)) {
        const Setting& priority = table.at(priority_name(plugin.descriptor));
        plugin.priority = static_cast<int>(priority.whole);
        plugin.priority_is_set = !priority.source.empty();
      }
      plugin.named = filter.names.contains(plugin.descriptor.name) && !filter.excludes;
      if (filter.leaves_out(plugin.descriptor.name)) {
        plugin.left_out = fmt::format("left out by {} = {} ({})", kind, list.spelled(), list.source);
      } else if (plugin.descriptor.only_when_named && !plugin.named) {
        plugin.left_out = fmt::format("runs only when the {} list names it", kind);
      }
    }
  }

  void run_check(const LoadedPlugin& plugin, const Settings& settings) const {
    if (plugin.descriptor.check == nullptr) return;
    std::vector<std::string> sources;
    for (const Declaration& parameter : plugin.descriptor.parameters) {
      const std::string& source = settings.source(parameter);
      if (!source.empty() && std::ranges::find(sources, source) == sources.end()) sources.push_back(source);
    }
    try {
      if (!sources.empty()) plugin.descriptor.check(settings);
    } catch (...) {
      throw Error("{}: {}: {}", joined(sources, ", "), plugin.title(), what_was_thrown());
    }
  }

  void warn_of_refusals(std::vector<std::string>* warned) const {
    const char* const known = std::getenv(detail::launched_variable);
    for (const Refusal& refusal : refusals) {
      const bool reported = known != nullptr && std::string_view(known).find(refusal.path + ':') != std::string::npos;
      if (reported || (warned != nullptr && std::ranges::count(*warned, refusal.text()) > 0)) continue;
      log::warn_for_job(refusal.text());
      if (warned != nullptr) warned->push_back(refusal.text());
    }
  }

  LoadedPlugin* find(std::string_view kind, std::string_view name) {
    const auto found = std::ranges::find_if(plugins, [&](const LoadedPlugin& plugin) {
      return plugin.descriptor.stamp.kind == kind && plugin.descriptor.name == name;
    });
    return found == plugins.end() ? nullptr : &*found;
  }

  std::string why_missing(std::string_view kind, std::string_view name) const {
    for (const Refusal& refusal : refusals) {
      if (refusal.may_be(kind, name)) return refusal.text();
    }
    std::vector<std::string> names;
    for (const LoadedPlugin& plugin : plugins) {
      if (plugin.descriptor.stamp.kind == kind) names.emplace_back(plugin.descriptor.name);
    }
    return fmt::format("there is no {} plugin named {} in {} (found: {}){}{}", kind, shown(name),
                       joined(folders, " or "), names.empty() ? "none" : joined(names, ", "),
                       detail::suggestion(name, names), refusals_as_notes());
  }

  std::string refusals_as_notes() const {
    std::string notes;
    for (const Refusal& refusal : refusals) notes += "\n  " + refusal.text();
    return notes;
  }
};

std::string LoadedPlugin::title() const { return fmt::format("{}/{}", descriptor.stamp.kind, descriptor.name); }

std::string LoadedPlugin::refuse_for_exception() const {
  std::string reason = fmt::format("it failed to open: {}", what_was_thrown());
  const Refusal refusal{path, reason};
  if (named) throw Error("{}", refusal.text());
  log::warn_for_job(refusal.text());
  return reason;
}

Catalog::Catalog(const Sources& sources) : state_(std::make_unique<State>()), settings_(*this, state_->table) {
  State& state = *state_;
  const std::vector<detail::Assignment> assignments = detail::read_assignments(sources);
  try {
    state.load(assignments, sources.plugin_files, sources.skips_excluded);
  } catch (const Error&) {
    if (state.skipped_names.empty()) throw;
    // What seems to be missing may be in a file of another name, and a misspelling is told from all the parameters.
    state = {};
    state.load(assignments, sources.plugin_files, false);
  }
  std::ranges::stable_sort(state.plugins, std::greater{}, &LoadedPlugin::priority);
  for (const LoadedPlugin& plugin : state.plugins) state.run_check(plugin, settings_);
  state.warn_of_refusals(sources.warned);
}

Catalog::~Catalog() = default;

std::vector<const LoadedPlugin*> Catalog::plugins(std::string_view kind) const {
  std::vector<const LoadedPlugin*> result;
  for (const LoadedPlugin& plugin : state_->plugins) {
    if (plugin.descriptor.stamp.kind == kind) result.push_back(&plugin);
  }
  return result;
}

std::vector<const LoadedPlugin*> Catalog::selected(std::string_view kind) const {
  auto result = plugins(kind);
  std::erase_if(result, [](const LoadedPlugin* plugin) { return !plugin->left_out.empty(); });
  return result;
}

const LoadedPlugin& Catalog::plugin(std::string_view kind, std::string_view name) const {
  LoadedPlugin* const found = state_->find(kind, detail::lower_case(name));
  if (found == nullptr) throw Error("{}", state_->why_missing(kind, name));
  if (State::was_skipped(*found)) state_->open_after_all(*found);
  return *found;
}

void Catalog::throw_none_of(std::string_view kind) const {
  std::string notes;
  for (const LoadedPlugin* plugin : plugins(kind))
    notes += fmt::format("\n  {}: {}", plugin->title(), plugin->left_out);
  throw Error("the job needs a {} plugin, and there is none to use in {}{}{}", kind, joined(state_->folders, " or "),
              notes, state_->refusals_as_notes());
}

const std::vector<std::string>& Catalog::plugin_folders() const noexcept { return state_->folders; }

std::vector<std::pair<std::string, std::string>> Catalog::environment() const {
  std::map<std::string, std::string> variables{{detail::config_variable, ""}, {detail::launched_variable, "1:"}};
  for (const Refusal& refusal : state_->refusals) variables[detail::launched_variable] += refusal.path + ':';
  for (const auto& assignment : state_->assignments) {
    const auto found = state_->table.entries().find(assignment.name);
    if (found == state_->table.entries().end() || found->second.source.empty()) continue;
    const std::string value = found->second.spelled();
    variables[std::string(detail::variable_prefix) + assignment.name] = value;
    // An inherited variable in another spelling would otherwise contradict this one.
    if (std::getenv(assignment.source.c_str()) != nullptr) variables[assignment.source] = value;
  }
  return {variables.begin(), variables.end()};
}

}  // namespace weft
