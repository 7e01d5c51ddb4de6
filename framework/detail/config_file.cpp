#include <array>
#include <map>

#include <fcntl.h>
#include <unistd.h>

#include <weft/framework/descriptor.hpp>
#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/detail/yaml_tree.hpp>

namespace weft::detail {
namespace {

using Type = YamlNode::Type;
using Shape = Assignment::Shape;

constexpr std::size_t largest_file = 256_KiB;
constexpr std::size_t largest_expansion = 1_MiB;

std::string read_file(const std::string& path) {
  const std::string action = fmt::format("read the config file {}", path);
  const Descriptor file(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), action));
  std::string text;
  std::array<char, 4_KiB> piece;
  while (const auto count = checked(::read(file.get(), piece.data(), piece.size()), action)) {
    text.append(piece.data(), count);
    if (text.size() > largest_file)
      throw Error("{}: a config file may have at most {} KiB", path, largest_file / 1_KiB);
  }
  return text;
}

/// Turns nested sections into assignments with flat names.
class Flattener {
 public:
  explicit Flattener(const std::string& path) : path_(path), folder_(path.substr(0, path.rfind('/') + 1)) {}

  std::vector<Assignment> flatten(const YamlNode& root) {
    if (root.type == Type::scalar) refuse_as_no_setting(root);
    if (root.type == Type::sequence)
      refuse(root, "settings are not a list; write `name: value` with no dash before it");
    std::vector<Assignment> assignments;
    for (auto& [name, assignment] : section(root, "")) assignments.push_back(std::move(assignment));
    return assignments;
  }

 private:
  using Section = std::map<std::string, Assignment>;

  Section section(const YamlNode& map, const std::string& prefix) {
    Section own, merged;
    std::map<std::string, int> key_lines;
    for (std::size_t index = 0; index < map.children.size(); index += 2) {
      const YamlNode& key = *map.children[index];
      const YamlNode& value = *map.children[index + 1];
      if (key.type != Type::scalar) refuse(key, "a name is missing here; write `name: value`");
      if (key.text.find_first_of(":=") != std::string::npos) refuse_as_no_setting(key);
      const std::string name = prefix + key.text;
      spend(key, name);
      if (key.text == "<<") {
        merged.merge(merge_sources(key, value, prefix));
        continue;
      }
      if (const auto [first, fresh] = key_lines.emplace(lower_case(key.text), key.line); !fresh) {
        refuse(key,
               fmt::format("{} is repeated from line {}; join the two, or remove one", shown(key.text), first->second));
      }
      const bool only_holds_anchor = value.anchored && (key.text.starts_with("x-") || key.text.starts_with('.'));
      if (only_holds_anchor) continue;
      const bool has_settings = value.type == Type::map && !value.children.empty();
      add(own, has_settings ? section(value, name + '_') : single(key, value, name));
    }
    own.merge(merged);
    return own;
  }

  /// What `<<: *a` or `<<: [*a, *b]` brings in. The first to give a name wins.
  Section merge_sources(const YamlNode& key, const YamlNode& value, const std::string& prefix) {
    if (value.type == Type::map) return section(value, prefix);
    if (value.type != Type::sequence) refuse(key, "`<<` takes the alias of a section, such as *common");
    Section merged;
    for (const auto& source : value.children) {
      spend(key, prefix);
      if (source->type != Type::map) refuse(key, "`<<` takes only aliases of sections");
      merged.merge(section(*source, prefix));
    }
    return merged;
  }

  Section single(const YamlNode& key, const YamlNode& value, const std::string& name) {
    Assignment assignment{canonical_name(name), Shape::nothing, {}, place(key), folder_};
    const auto take = [&](const YamlNode& item) {
      if (item.type != Type::scalar) {
        refuse(key, fmt::format("the list under {} may hold only plain values; a section has no dashes", shown(name)));
      }
      spend(key, item.text);
      assignment.texts.push_back(item.text);
    };
    if (value.type == Type::scalar) {
      assignment.shape = Shape::scalar;
      take(value);
    } else if (value.type == Type::sequence) {
      assignment.shape = Shape::sequence;
      for (const auto& item : value.children) take(*item);
    }
    return {{assignment.name, assignment}};
  }

  static void add(Section& to, Section more) {
    to.merge(more);
    for (auto& [name, later] : more) {
      Assignment& earlier = to.at(name);
      if (earlier.shape == Shape::nothing) {
        earlier = std::move(later);
      } else if (later.shape != Shape::nothing) {
        throw Error("{}: {} is already set at {}; remove one of the two", later.source, shown(name), earlier.source);
      }
    }
  }

  void spend(const YamlNode& at, const std::string& text) {
    constexpr std::size_t cost_of_a_node = 16;
    expansion_ += text.size() + cost_of_a_node;
    if (expansion_ > largest_expansion) {
      refuse(at, fmt::format("the settings expand to more than {} MiB", largest_expansion / 1_MiB));
    }
  }

  std::string place(const YamlNode& node) const { return fmt::format("{}:{}", path_, node.line); }
  [[noreturn]] void refuse(const YamlNode& at, std::string_view cause) const {
    throw Error("{}: {}", place(at), cause);
  }

  [[noreturn]] void refuse_as_no_setting(const YamlNode& at) const {
    refuse(at, fmt::format("{} is no setting; write `name: value`, with a space after the colon", shown(at.text)));
  }

  std::string path_;
  std::string folder_;
  std::size_t expansion_ = 0;
};

}  // namespace

std::vector<Assignment> read_config_file(const std::string& path) {
  return Flattener(path).flatten(*parse_yaml(read_file(path), path));
}

}  // namespace weft::detail
