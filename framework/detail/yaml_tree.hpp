// YAML as a plain tree. yaml-cpp's own hides repeated keys, further documents and open quotes, and can hold cycles.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail {

struct YamlNode {
  enum class Type : std::uint8_t { null, scalar, sequence, map };

  Type type = Type::null;
  int line = 0;
  bool anchored = false;
  std::size_t height = 0;  ///< The levels below it, through aliases too. Bounded, so a walk may recurse.
  std::string text;
  /// A map's keys and values alternate. An alias shares its anchor's node, so a walk must bound its own work.
  std::vector<std::shared_ptr<const YamlNode>> children;
};

/// Parses one document. An Error reads "ORIGIN:LINE: cause".
std::shared_ptr<const YamlNode> parse_yaml(std::string text, std::string_view origin);

}  // namespace weft::detail
