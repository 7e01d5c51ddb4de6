#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace weft {

/// A failure whose text is written for the user: what went wrong, where, and what to do about it.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// Throws an Error that reads "cannot <action>: <what errno says>".
[[noreturn]] void throw_system_error(std::string_view action);

/// Passes on the result of a system call, or throws if it is negative.
template <class Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw_system_error(action);
  return result;
}

}  // namespace weft
