// Figures and users' words, made fit to be shown.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include <fmt/core.h>

#include "results.hpp"

namespace weft::tool {

/// On one line, and with nothing that a terminal would obey.
inline std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return text;
}

/// For HTML and SVG, in text or in an attribute.
inline std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    result += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return result;
}

/// Such as "312 ns" or "12.5 GB/s".
inline std::string spell_figure(double value, std::string_view unit) {
  if (unit.empty()) return fmt::format("{:.6g}", value);
  constexpr std::array prefixes{"n", "µ", "m", "", "k", "M", "G", "T"};
  constexpr int plain = 3;
  const int thousands = static_cast<int>(std::floor(std::log10(value * 1.0005) / 3));  // 999.6 rounds to 1000
  const int step = std::clamp(thousands, -plain, unit == "s" ? 0 : 4);
  const double scaled = value / std::pow(1000, step);
  return fmt::format("{:.{}g} {}{}", scaled, scaled < 999.5 ? 3 : 6, prefixes.at(step + plain), unit);
}

/// Such as "4 KiB" or "64 structs"; empty if the row has no size.
inline std::string spell_size(const Row& row) {
  if (!row.size) return {};
  if (row.size_unit != "bytes") return fmt::format("{} {}", *row.size, row.size_unit);
  const int step = *row.size == 0 || *row.size % 1024 != 0 ? 0 : *row.size % (1 << 20) != 0 ? 1 : 2;
  return fmt::format("{} {}", *row.size >> (10 * step), std::array{"B", "KiB", "MiB"}.at(step));
}

inline std::string spell_row(const Row& row) { return row.size ? row.kind + ' ' + spell_size(row) : row.kind; }

inline std::string spell_title(const Row& row) {
  return fmt::format("{} ({} is better)", row.title, row.higher_is_better ? "higher" : "lower");
}

}  // namespace weft::tool
