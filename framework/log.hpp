// Messages to stderr, a whole line at a time. Safe from any thread. The log_level parameter sets how much is shown.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace weft::log {

enum class Level : std::uint8_t { debug, info, warning, error, off };

void set_level(Level level) noexcept;
bool enabled(Level level) noexcept;
/// Starts each later line with "weft[RANK]" rather than "weft".
void set_rank(int rank) noexcept;
void write(Level level, std::string_view text) noexcept;

/// For what every rank finds alike: a warning from rank 0 or a tool, and only information from the other ranks.
void warn_for_job(std::string_view text) noexcept;

template <class... Args>
void print(Level level, fmt::format_string<Args...> text, Args&&... args) {
  if (enabled(level)) write(level, fmt::format(text, std::forward<Args>(args)...));
}

template <class... Args>
void debug(fmt::format_string<Args...> text, Args&&... args) {
  log::print(Level::debug, text, std::forward<Args>(args)...);
}

template <class... Args>
void info(fmt::format_string<Args...> text, Args&&... args) {
  log::print(Level::info, text, std::forward<Args>(args)...);
}

template <class... Args>
void warning(fmt::format_string<Args...> text, Args&&... args) {
  log::print(Level::warning, text, std::forward<Args>(args)...);
}

template <class... Args>
void error(fmt::format_string<Args...> text, Args&&... args) {
  log::print(Level::error, text, std::forward<Args>(args)...);
}

}  // namespace weft::log
