#include <algorithm>
#include <cstdlib>

#include <sys/stat.h>
#include <unistd.h>

#include <weft/framework/detail/inventory.hpp>
#include <weft/framework/detail/loader.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/log.hpp>

namespace weft::detail {

std::string priority_name(const Plugin<AnyKind>& plugin) {
  return fmt::format("{}_{}_priority", plugin.stamp.kind, plugin.name);
}

Filter::Filter(const Setting& list) {
  const std::string text = lower_case(joined(list.items, ","));
  excludes = text.starts_with('^');
  if (!excludes && text.find('^') != text.npos) {
    throw Error("{}: {}: {} mixes plugins to use with plugins to leave out; write either a,b or ^a,b", list.source,
                list.declaration.name, shown(text));
  }
  for (std::string& name : split(text, ",^ ")) names.insert(std::move(name));
  if (excludes && names.empty()) throw Error("{}: {}: '^' names no plugin", list.source, list.declaration.name);
}

std::vector<std::string> Filter::items() const {
  std::vector<std::string> result(names.begin(), names.end());
  if (excludes) result[0].insert(0, "^");
  return result;
}

void Inventory::find_plugins(const std::vector<std::string>& required_files) {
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

void Inventory::add_folder(const std::string& folder) {
  for (const std::string& file : plugin_files_in(folder)) {
    if (!skips_excluded || !skip(file)) add(file);
  }
}

bool Inventory::skip(const std::string& path) {
  const std::size_t start = path.rfind('/') + 1;
  const std::string stem = path.substr(start, path.rfind('.') - start);
  const auto concerns_it = [&](const Assignment& it) { return (it.name + '_').starts_with(stem + '_'); };
  for (const KindInfo& kind : Catalog::kinds()) {
    if (!stem.starts_with(fmt::format("{}_", kind.name))) continue;
    const std::string name = stem.substr(kind.name.size() + 1);
    if (!Filter(table.at(kind.name)).leaves_out(name) || std::ranges::any_of(assignments, concerns_it)) continue;
    if (find(kind.name, name) != nullptr) return true;
    plugins.push_back(
        {.descriptor = {.stamp = {.kind = kind.name}, .name = skipped_names_.emplace_back(name)}, .path = path});
    return true;
  }
  return false;
}

void Inventory::open_after_all(LoadedPlugin& plugin) try {
  const LoadedPlugin opened{.descriptor = load_plugin(plugin.path)};
  if (opened.title() != plugin.title()) throw Error("it holds {}, despite its name", opened.title());
  declare_parameters(opened);
  plugin.descriptor = opened.descriptor;
  plugin.priority = opened.descriptor.priority;
} catch (...) {
  throw Error("{}", Refusal{plugin.path, what_was_thrown()}.text());
}

void Inventory::add(const std::string& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) == 0 && !files_seen_.emplace(file.st_dev, file.st_ino).second) return;
  try {
    LoadedPlugin plugin{.descriptor = load_plugin(path), .path = path};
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

void Inventory::declare_parameters(const LoadedPlugin& plugin) {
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

void Inventory::warn_of_refusals(std::vector<std::string>* warned) const {
  const char* const known = std::getenv(launched_variable);
  for (const Refusal& refusal : refusals) {
    const bool reported = known != nullptr && std::string_view(known).find(refusal.path + ':') != std::string::npos;
    if (reported || (warned != nullptr && std::ranges::count(*warned, refusal.text()) > 0)) continue;
    log::warn_for_job(refusal.text());
    if (warned != nullptr) warned->push_back(refusal.text());
  }
}

LoadedPlugin* Inventory::find(std::string_view kind, std::string_view name) {
  const auto found = std::ranges::find_if(plugins, [&](const LoadedPlugin& plugin) {
    return plugin.descriptor.stamp.kind == kind && plugin.descriptor.name == name;
  });
  return found == plugins.end() ? nullptr : &*found;
}

std::string Inventory::why_missing(std::string_view kind, std::string_view name) const {
  for (const Refusal& refusal : refusals) {
    if (refusal.may_be(kind, name)) return refusal.text();
  }
  std::vector<std::string> names;
  for (const LoadedPlugin& plugin : plugins) {
    if (plugin.descriptor.stamp.kind == kind) names.emplace_back(plugin.descriptor.name);
  }
  return fmt::format("there is no {} plugin named {} in {} (found: {}){}{}", kind, shown(name), joined(folders, " or "),
                     names.empty() ? "none" : joined(names, ", "), suggestion(name, names), refusals_as_notes());
}

std::string Inventory::refusals_as_notes() const {
  std::string notes;
  for (const Refusal& refusal : refusals) notes += "\n  " + refusal.text();
  return notes;
}

}  // namespace weft::detail
