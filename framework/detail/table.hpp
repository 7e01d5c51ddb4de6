#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/settings.hpp>

namespace weft::detail {

/// Every declared parameter, with its value so far.
class Table {
 public:
  using Entries = std::map<std::string, Setting, std::less<>>;

  /// Starts with the built-in parameters and each kind's list.
  Table();

  /// Adds all of them or, if one is unsound or its name is taken, throws and adds none.
  void declare(const std::vector<Declaration>& parameters, const std::string& owner);
  /// Throws if the name is unknown or the value is bad.
  void apply(const Assignment& assignment);
  /// Throws if two parameters that exclude each other are both set.
  void check_conflicts() const;

  const Entries& entries() const noexcept { return entries_; }
  /// Throws if the name is unknown, with what was probably meant.
  const Setting& at(std::string_view name) const;
  Setting& at(std::string_view name);

 private:
  Entries entries_;
};

}  // namespace weft::detail
