#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>

namespace weft::runtime {

/// Such as "ranks 0-3,8", from ascending numbers.
inline std::string spell_ranks(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (auto first = ranks.begin(); first != ranks.end();) {
    auto last = std::adjacent_find(first, ranks.end(), [](int rank, int next) { return next != rank + 1; });
    if (last == ranks.end()) --last;
    text += first == ranks.begin() ? "" : ",";
    text += first == last ? fmt::format("{}", *first) : fmt::format("{}-{}", *first, *last);
    first = last + 1;
  }
  return text;
}

}  // namespace weft::runtime
