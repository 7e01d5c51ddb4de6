// Settings as the user wrote them, before anything is known of the parameters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <weft/framework/catalog.hpp>

namespace weft::detail {

inline constexpr std::string_view variable_prefix = "WEFT_MCA_";
inline constexpr const char* config_variable = "WEFT_CONFIG";
/// Set for ranks whose launcher has read the files. Lists the plugin files that it has warned about.
inline constexpr const char* launched_variable = "WEFT_LAUNCHED";

struct Assignment {
  enum class Shape : std::uint8_t { nothing, scalar, sequence };

  std::string name;  ///< Canonical.
  Shape shape = Shape::scalar;
  std::vector<std::string> texts;
  std::string source;
  std::string folder;  ///< What relative paths start from; empty for the working directory.
};

/// Lower case, with "_" for "-" and ".", and "KIND" for "KIND_select".
std::string canonical_name(std::string_view written);

/// From the files, the environment and the command line, in that order.
std::vector<Assignment> read_assignments(const Sources& sources);
std::vector<Assignment> read_config_file(const std::string& path);

/// To and from YAML's `["a", "b"]`.
std::string write_bracketed(const std::vector<std::string>& items);
std::vector<std::string> read_bracketed(const std::string& text);

}  // namespace weft::detail
