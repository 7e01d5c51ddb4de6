#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weft/framework/parameter.hpp>

namespace weft {

class Catalog;
namespace detail {
class Table;
}

/// One parameter and its effective value. Which field holds the value depends on the declared type.
struct Setting {
  Declaration declaration;
  std::string owner;   ///< The plugin that declared it, such as "btl/tcp"; empty if it is built in.
  std::string source;  ///< "FILE:LINE", the environment variable, or "--mca"; empty for the default.

  std::int64_t whole = 0;
  double real = 0;
  std::string text;
  std::vector<std::string> items;

  /// The value as a user would type it, such as "64KiB". It reads back the same.
  std::string spelled() const;
  std::string spelled_default() const;
  /// Such as "1KiB to 1GiB", or the choices; empty if the type says it all.
  std::string range() const;
  bool is_list() const { return declaration.type == ParameterType::list || declaration.type == ParameterType::paths; }
};

/// The effective value of every parameter, each already checked. Part of a Catalog, and valid as long as that is.
/// Look-ups are by name, so read a value once and keep it. Asking for an undeclared parameter throws.
class Settings {
 public:
  Settings(const Settings&) = delete;
  Settings& operator=(const Settings&) = delete;

  template <class T, ParameterType type>
  T get(const NumericParameter<T, type>& parameter) const {
    if constexpr (type == ParameterType::real) {
      return find(parameter.name).real;
    } else {
      return static_cast<T>(find(parameter.name).whole);
    }
  }

  /// A std::string, or a vector of them for a list or paths.
  template <ParameterType type>
  const auto& get(const TextualParameter<type>& parameter) const {
    if constexpr (type == ParameterType::list || type == ParameterType::paths) {
      return find(parameter.name).items;
    } else {
      return find(parameter.name).text;
    }
  }

  /// A choice as an enumeration whose values are in the order of the choices.
  template <class Enum>
  Enum get_as(const ChoiceParameter& parameter) const {
    return static_cast<Enum>(find(parameter.name).whole);
  }

  /// Whether the user gave a value, even if it equals the default.
  bool is_set(const Declaration& parameter) const { return !source(parameter).empty(); }
  const std::string& source(const Declaration& parameter) const { return find(parameter.name).source; }

  const Setting& find(std::string_view name) const;
  /// Sorted by name.
  std::vector<const Setting*> all() const;

  /// A short text that is equal on two ranks exactly when their must-match values are.
  std::string fingerprint() const;
  /// Throws an Error that names the setting that differs on `their_rank`, and both values.
  void require_match(std::string_view their_fingerprint, int their_rank) const;

  const Catalog& catalog() const noexcept { return catalog_; }

 private:
  friend Catalog;
  Settings(const Catalog& catalog, const detail::Table& table) noexcept : catalog_(catalog), table_(table) {}

  const Catalog& catalog_;
  const detail::Table& table_;
};

}  // namespace weft
