#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include <weft/framework/detail/text.hpp>

namespace weft::detail {
namespace {

constexpr std::size_t longest_shown = 120;

/// How many letters must be added, dropped, replaced or swapped to turn one word into the other.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

/// Whether one name is the other with some leading words left out, as when a line is indented wrongly.
bool lacks_headings(std::string_view part, std::string_view whole) {
  const auto parts = split(part, "_");
  const auto words = split(whole, "_");
  if (parts.empty() || words.empty() || parts.back() != words.back()) return false;
  auto next = parts.begin();
  for (const std::string& word : words) {
    if (next != parts.end() && *next == word) ++next;
  }
  return next == parts.end();
}

}  // namespace

std::string lower_case(std::string_view text) {
  // Not std::tolower, which follows the program's locale.
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const auto end = std::min(text.find_first_of(separators, start), text.size());
    if (const auto piece = trimmed(text.substr(start, end - start)); !piece.empty()) pieces.emplace_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::string joined(const std::vector<std::string>& pieces, std::string_view separator) {
  return fmt::format("{}", fmt::join(pieces, separator));
}

std::string shown(std::string_view text) {
  std::string result = "'";
  for (const char letter : text.substr(0, longest_shown)) {
    const auto code = static_cast<unsigned char>(letter);
    result += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return result + (text.size() > longest_shown ? "...'" : "'");
}

std::string suggestion(std::string_view word, const std::vector<std::string>& known) {
  if (word.size() > longest_shown) return {};
  const std::size_t farthest = std::clamp<std::size_t>(word.size() / 4, 1, 3);
  std::size_t least = farthest;
  std::vector<std::string> nearest;
  for (const std::string& other : known) {
    const bool misplaced = lacks_headings(word, other) || lacks_headings(other, word);
    const std::size_t distance = std::min(edit_distance(word, other), misplaced ? farthest : SIZE_MAX);
    if (distance < least) nearest.clear();
    if (distance <= least) nearest.push_back(other);
    least = std::min(least, distance);
  }
  nearest.resize(std::min<std::size_t>(nearest.size(), 4));
  return nearest.empty() ? "" : fmt::format("; did you mean {}?", joined(nearest, " or "));
}

}  // namespace weft::detail
