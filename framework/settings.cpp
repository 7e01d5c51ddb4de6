#include <algorithm>
#include <utility>

#include <weft/framework/detail/table.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/detail/value.hpp>

namespace weft {
namespace {

// Both are filled while libweft.so loads, and only read after that.

std::vector<Declaration>& built_in_parameters() {
  static std::vector<Declaration> parameters;
  return parameters;
}

std::vector<KindInfo>& built_in_kinds() {
  static std::vector<KindInfo> kinds;
  return kinds;
}

bool is_given(const Setting& setting) { return !setting.source.empty() && !setting.spelled().empty(); }

}  // namespace

BuiltInParameters::BuiltInParameters(std::initializer_list<Declaration> parameters) {
  built_in_parameters().insert(built_in_parameters().end(), parameters);
}

BuiltInKind::BuiltInKind(const KindInfo& kind) {
  auto& kinds = built_in_kinds();
  kinds.insert(std::ranges::upper_bound(kinds, kind.name, {}, &KindInfo::name), kind);
  built_in_parameters().push_back(ListParameter{.name = kind.name, .help = kind.help, .must_match = kind.must_match});
}

std::vector<KindInfo> Catalog::kinds() { return built_in_kinds(); }

namespace detail {

Table::Table() { declare(built_in_parameters(), ""); }

void Table::declare(const std::vector<Declaration>& parameters, const std::string& owner) {
  Entries added;
  for (const Declaration& parameter : parameters) {
    const auto [entry, fresh] = added.emplace(parameter.name, default_setting(parameter));
    if (!fresh || entries_.contains(parameter.name)) throw Error("the parameter {} is declared twice", parameter.name);
    entry->second.declaration.name = entry->first;
    entry->second.owner = owner;
  }
  entries_.merge(added);
}

void Table::apply(const Assignment& assignment) {
  const std::string prefix = assignment.name + '_';
  const auto next = entries_.lower_bound(prefix);
  const bool heading = next != entries_.end() && next->first.starts_with(prefix);
  if (heading && assignment.shape == Assignment::Shape::nothing) return;  // Everything under it is commented out.
  if (heading && !entries_.contains(assignment.name)) {
    throw Error("{}: {} is a section, not a parameter; it holds such as {}", assignment.source, shown(assignment.name),
                next->first);
  }
  Setting* setting = nullptr;
  try {
    setting = &at(assignment.name);
  } catch (const Error& unknown) {
    throw Error("{}: {}", assignment.source, unknown.what());
  }
  assign(*setting, assignment);
}

void Table::check_conflicts() const {
  for (const auto& [name, setting] : entries_) {
    const auto other = entries_.find(setting.declaration.conflicts_with);
    if (other == entries_.end() || !is_given(setting) || !is_given(other->second)) continue;
    throw Error("{}: {} contradicts {}, which is set by {}; remove one, or make it empty", setting.source, name,
                other->first, other->second.source);
  }
}

const Setting& Table::at(std::string_view name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  const std::string near = suggestion(name, names);
  throw Error("unknown parameter {}{}", shown(name), near.empty() ? "; `weft info` lists them all" : near);
}

Setting& Table::at(std::string_view name) { return const_cast<Setting&>(std::as_const(*this).at(name)); }

}  // namespace detail

const Setting& Settings::find(std::string_view name) const { return table_.at(detail::canonical_name(name)); }

std::vector<const Setting*> Settings::all() const {
  std::vector<const Setting*> settings;
  for (const auto& entry : table_.entries()) settings.push_back(&entry.second);
  return settings;
}

// Defaults are left out, so that a plugin which one host lacks and nobody tunes makes no difference.
std::string Settings::fingerprint() const {
  std::string lines;
  for (const auto& [name, setting] : table_.entries()) {
    if (!setting.declaration.must_match || setting.source.empty()) continue;
    std::string value = setting.spelled();
    if (value == setting.spelled_default()) continue;
    std::ranges::replace(value, '\n', ' ');
    lines += fmt::format("{}={}\n", name, value);
  }
  return lines;
}

void Settings::require_match(std::string_view their_fingerprint, int their_rank) const {
  const std::string our_fingerprint = fingerprint();
  if (our_fingerprint == their_fingerprint) return;

  struct Values {
    std::string ours = "the default", theirs = ours;
  };
  std::map<std::string, Values> by_name;
  const auto note = [&by_name](std::string_view lines, std::string Values::*side) {
    for (const std::string& line : detail::split(lines, "\n")) {
      const auto equals = line.find('=');
      by_name[line.substr(0, equals)].*side = detail::shown(line.substr(equals + 1));
    }
  };
  note(our_fingerprint, &Values::ours);
  note(their_fingerprint, &Values::theirs);

  std::vector<std::string> differences;
  for (const auto& [name, values] : by_name) {
    if (values.ours == values.theirs) continue;
    differences.push_back(fmt::format("{} is {} here but {} on rank {}", name, values.ours, values.theirs, their_rank));
  }
  throw Error("settings that must be equal on all ranks differ: {}", detail::joined(differences, "; "));
}

}  // namespace weft
