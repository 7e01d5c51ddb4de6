#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/framework/plugin.hpp>
#include <weft/framework/settings.hpp>

namespace weft {

/// Where settings come from, beyond the standard files and the environment.
struct Sources {
  std::string config_file;                               ///< From --config. Replaces WEFT_CONFIG.
  std::vector<std::pair<std::string, std::string>> mca;  ///< From --mca NAME VALUE, in order.
  std::vector<std::string> plugin_files;                 ///< Loaded before all others. A bad one is an error.
  bool isolated = false;                                 ///< Leaves out the standard files and the environment.
  /// Leaves a file KIND_NAME.so unopened if its kind's list leaves NAME out and no setting concerns it. Such a plugin
  /// has only its kind, name and path until it is asked for by name.
  bool skips_excluded = false;
  /// The refusals that have been warned of, for a program that makes several catalogs and would say each once.
  std::vector<std::string>* warned = nullptr;
};

/// A plugin that was loaded, and what the settings say about it. Plugins are never unloaded.
struct LoadedPlugin {
  Plugin<AnyKind> descriptor;
  std::string path;
  int priority = 0;
  bool priority_is_set = false;  ///< By the user.
  bool named = false;            ///< In its kind's list.
  std::string left_out;          ///< Why it is no candidate; empty if it is one.

  /// Such as "btl/tcp".
  std::string title() const;
  /// Call while handling what the factory threw. Throws if the plugin was named; otherwise warns and gives the reason.
  std::string refuse_for_exception() const;
};

/// A plugin with its factory's type restored. Valid as long as its Catalog.
template <class Kind>
class Candidate {
 public:
  explicit Candidate(const LoadedPlugin& plugin) noexcept : plugin_(&plugin) {}

  std::string_view name() const noexcept { return plugin_->descriptor.name; }
  int priority() const noexcept { return plugin_->priority; }
  bool named() const noexcept { return plugin_->named; }

  /// Runs the factory. One that throws is an Error if it was named, and otherwise a warning and a declined offer.
  template <class... Args>
  auto open(Args&&... args) const {
    auto* const factory = reinterpret_cast<typename Kind::Factory*>(plugin_->descriptor.open);
    using Answer = decltype(factory(std::forward<Args>(args)...));
    try {
      Answer offer = factory(std::forward<Args>(args)...);
      if (plugin_->priority_is_set || !offer.priority) offer.priority = plugin_->priority;
      return offer;
    } catch (...) {
      return Answer(Decline{plugin_->refuse_for_exception()});
    }
  }

 private:
  const LoadedPlugin* plugin_;
};

/// The plugins that this process can use, and the settings that choose among them.
class Catalog {
 public:
  /// Reads the settings, loads the plugins, checks the one against the other, and applies log_level. Throws an Error
  /// that says where a mistake stands. A rank calls log::set_rank() first, so that the job warns only once.
  explicit Catalog(const Sources& sources = {});
  ~Catalog();

  const Settings& settings() const noexcept { return settings_; }

  /// The plugins of a kind that its list lets through, highest priority first. There may be none.
  template <class Kind>
  std::vector<Candidate<Kind>> candidates() const {
    std::vector<Candidate<Kind>> result;
    for (const LoadedPlugin* plugin : selected(Kind::info.name)) result.emplace_back(*plugin);
    return result;
  }

  /// The same, for a kind that a job cannot do without: if there is none, throws an Error that says where it looked.
  template <class Kind>
  std::vector<Candidate<Kind>> required_candidates() const {
    auto result = candidates<Kind>();
    if (result.empty()) throw_none_of(Kind::info.name);
    return result;
  }

  /// One plugin, whatever the list says of it. Throws if there is no such plugin.
  template <class Kind>
  Candidate<Kind> candidate(std::string_view name) const {
    return Candidate<Kind>(plugin(Kind::info.name, name));
  }

  /// Every plugin of a kind, those left out too, highest priority first.
  std::vector<const LoadedPlugin*> plugins(std::string_view kind) const;
  const LoadedPlugin& plugin(std::string_view kind, std::string_view name) const;
  /// Sorted by name.
  static std::vector<KindInfo> kinds();
  /// The folders that were searched, in order.
  const std::vector<std::string>& plugin_folders() const noexcept;

  /// Variables, as name and value, that give a rank on any host these settings with no file and no second warning.
  /// They replace inherited variables of the same names.
  std::vector<std::pair<std::string, std::string>> environment() const;

 private:
  struct State;

  std::vector<const LoadedPlugin*> selected(std::string_view kind) const;
  [[noreturn]] void throw_none_of(std::string_view kind) const;

  std::unique_ptr<State> state_;
  Settings settings_;
};

/// The folder above the one that holds libweft.so, wherever that has been moved.
std::string install_prefix();

}  // namespace weft
