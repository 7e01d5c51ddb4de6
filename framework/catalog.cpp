#include <algorithm>
#include <cstdlib>
#include <map>

#include <weft/framework/catalog.hpp>
#include <weft/framework/detail/inventory.hpp>
#include <weft/framework/detail/loader.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/log.hpp>

namespace weft {
namespace {

using detail::Filter;
using detail::joined;
using detail::plugin_path;
using detail::Refusal;
using detail::what_was_thrown;

constexpr ChoiceParameter log_level{
    .name = "log_level",
    .default_value = "warning",
    .choices = {"debug", "info", "warning", "error", "off"},
    .help = "The least serious kind of message that is written to stderr.",
};
const BuiltInParameters declared{plugin_path, log_level};

}  // namespace

/// Applies the settings to an inventory.
struct Catalog::State : detail::Inventory {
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
        const Setting& priority = table.at(detail::priority_name(plugin.descriptor));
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
    if (!state.skipped_any()) throw;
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
