#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text) noexcept;
/// The pieces between separators, trimmed. Empty ones are dropped.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string joined(const std::vector<std::string>& pieces, std::string_view separator);

/// A user's text made fit for a message: in quotes, on one line, and not too long.
std::string shown(std::string_view text);
/// "; did you mean X?" if one of the known words is near enough, and otherwise nothing.
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

}  // namespace weft::detail
