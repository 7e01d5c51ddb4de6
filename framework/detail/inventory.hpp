// Finding and opening the plugins, and explaining those that are missing.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/types.h>

#include <weft/framework/catalog.hpp>
#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/detail/table.hpp>

namespace weft::detail {

inline constexpr PathsParameter plugin_path{.name = "plugin_path",
                                            .help = "Folders to search for plugins before lib/weft."};

std::string priority_name(const Plugin<AnyKind>& plugin);

/// A kind's list: "a,b" for only those, "^a,b" for all others, or empty for all.
struct Filter {
  bool excludes = false;
  std::set<std::string, std::less<>> names;

  explicit Filter(const Setting& list);

  bool leaves_out(std::string_view name) const { return !names.empty() && names.contains(name) == excludes; }

  /// One spelling for all lists of the same meaning, so that ranks can compare them.
  std::vector<std::string> items() const;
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

/// The plugins that have been found, and the table in which they declare their parameters.
class Inventory {
 public:
  /// The table must have its plugin_path, and the kinds' lists if `skips_excluded` is set.
  void find_plugins(const std::vector<std::string>& required_files);

  LoadedPlugin* find(std::string_view kind, std::string_view name);
  static bool was_skipped(const LoadedPlugin& plugin) noexcept { return plugin.descriptor.open == nullptr; }
  bool skipped_any() const noexcept { return !skipped_names_.empty(); }
  /// For a skipped plugin that another one wraps.
  void open_after_all(LoadedPlugin& plugin);

  void warn_of_refusals(std::vector<std::string>* warned) const;
  std::string why_missing(std::string_view kind, std::string_view name) const;
  std::string refusals_as_notes() const;

  Table table;
  std::vector<Assignment> assignments;
  bool skips_excluded = false;
  std::vector<std::string> folders;
  std::vector<LoadedPlugin> plugins;
  std::vector<Refusal> refusals;

 private:
  void add_folder(const std::string& folder);
  /// Goes by the file's name alone. Returns whether it is to stay unopened, and if so lists a stand-in.
  bool skip(const std::string& path);
  void add(const std::string& path);
  void declare_parameters(const LoadedPlugin& plugin);

  std::set<std::pair<dev_t, ino_t>> files_seen_;
  std::deque<std::string> skipped_names_;  // which stand-in descriptors point into
};

}  // namespace weft::detail
