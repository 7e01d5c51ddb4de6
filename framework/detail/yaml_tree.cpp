#include <algorithm>
#include <map>
#include <sstream>

#include <yaml-cpp/anchor.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/detail/text.hpp>
#include <weft/framework/detail/yaml_tree.hpp>

namespace weft::detail {
namespace {

using Type = YamlNode::Type;

constexpr std::size_t deepest_nesting = 32;

/// yaml-cpp takes a lone carriage return for text, so that one comment would swallow the file.
void end_lines_with_line_feeds(std::string& text) {
  for (auto at = text.find('\r'); at != text.npos; at = text.find('\r', at + 1)) {
    const auto next = text.find_first_not_of('\0', at + 1);
    if (next == text.npos || text[next] != '\n') text[at] = '\n';
  }
}

/// yaml-cpp refuses a tab even at the start of a blank line or a comment.
void blank_leading_tabs(std::string& text) {
  bool leading = true;
  for (char& letter : text) {
    if (leading && letter == '\t') letter = ' ';
    leading = letter == '\n' || (leading && (letter == ' ' || letter == '\0'));
  }
}

/// The text line by line, for the mistakes that yaml-cpp lets through or cannot explain.
class Lines {
 public:
  Lines(std::string text, std::string_view origin) : origin_(origin) {
    std::erase(text, '\0');
    std::istringstream stream(text.substr(std::min(text.find_first_not_of("\xEF\xBB\xBF\xFE\xFF"), text.size())));
    for (std::string line; std::getline(stream, line);) lines_.push_back(std::move(line));
  }

  [[noreturn]] void refuse(int index, std::string_view cause) const {
    throw Error("{}:{}: {}", origin_, index + 1, cause);
  }

  void check_indentation() const {
    for (int index = 0; index < std::ssize(lines_); ++index) {
      const std::string_view line = at(index);
      const std::string_view content = trimmed(line);
      if (content.empty() || content.starts_with('#')) continue;
      if (line[line.find_first_not_of(' ')] == '\t') refuse(index, "a tab indents this line; use spaces");
      if (line.substr(0, line.find('#')).find("\u00A0") != line.npos) {
        refuse(index, "this line has a no-break space, as pasted text often does; use plain spaces");
      }
    }
  }

  void check_quote_closes(const YAML::Mark& mark) const {
    const std::string_view line = at(mark.line);
    auto start = static_cast<std::size_t>(mark.column);
    while (start < line.size() && (line[start] == '&' || line[start] == '!')) {  // An anchor or a tag comes first.
      start = line.find_first_not_of(' ', line.find(' ', start));
    }
    if (start >= line.size()) return;
    const char quote = line[start];
    if ((quote == '"' || quote == '\'') && line.find(quote, start + 1) == line.npos) {
      refuse(mark.line, fmt::format("a quote is not closed on this line; add the missing {}", quote));
    }
  }

  [[noreturn]] void explain(const YAML::Exception& error) const {
    const int index = std::max(0, std::min(error.mark.line, static_cast<int>(lines_.size()) - 1));
    std::string_view fix = "write each setting as `name: value`, and line up the settings of one section";
    if (error.msg.find("flow") != error.msg.npos) fix = "close the [ or { that opens here or above";
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) fix = "close the quote that opens here or above";
    if (error.msg == YAML::ErrorMsg::UNKNOWN_ANCHOR) fix = "define it above with &, or put the value in quotes";
    refuse(index, fmt::format("not valid YAML ({}) at {}; {}", shown(error.msg), shown(trimmed(at(index))), fix));
  }

 private:
  std::string_view at(int index) const {
    return index >= 0 && index < std::ssize(lines_) ? lines_[index] : std::string_view();
  }

  std::string_view origin_;
  std::vector<std::string> lines_;
};

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Lines& lines) : lines_(lines) {}

  std::shared_ptr<const YamlNode> root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A closing "---" starts a second document that is empty, and does no harm.
    if (++documents_ == 2) second_start_ = mark.line;
    if (documents_ > 2) refuse_second_document();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (documents_ > 1) return;
    open(Type::null, mark, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    lines_.check_quote_closes(mark);
    if (text.find('\0') != text.npos) lines_.refuse(mark.line, "a value holds a NUL character; remove it");
    if (tag.size() > 1 && tag.starts_with('!')) refuse_tag(mark, tag);
    open(Type::scalar, mark, anchor).text = text;
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) lines_.refuse(mark.line, "an alias stands inside its own anchor; move it out");
    check_depth(mark, found->second->height);
    attach(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    if (tag.starts_with('!')) refuse_tag(mark, tag);
    open(Type::sequence, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Type::map, mark, anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Unfinished {
    std::shared_ptr<YamlNode> node;
    YAML::anchor_t anchor;
  };

  YamlNode& open(Type type, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (documents_ > 1) refuse_second_document();
    check_depth(mark, 0);
    auto node = std::make_shared<YamlNode>(YamlNode{type, mark.line + 1, anchor != YAML::NullAnchor});
    return *unfinished_.emplace_back(Unfinished{std::move(node), anchor}).node;
  }

  void close() {
    const Unfinished finished = std::move(unfinished_.back());
    unfinished_.pop_back();
    if (finished.node->anchored) anchors_[finished.anchor] = finished.node;
    attach(finished.node);
  }

  void attach(std::shared_ptr<const YamlNode> node) {
    if (unfinished_.empty()) {
      root_ = std::move(node);
    } else {
      YamlNode& parent = *unfinished_.back().node;
      parent.height = std::max(parent.height, node->height + 1);
      parent.children.push_back(std::move(node));
    }
  }

  void check_depth(const YAML::Mark& mark, std::size_t height) const {
    if (unfinished_.size() + height <= deepest_nesting) return;
    lines_.refuse(mark.line, fmt::format("nested more than {} levels deep", deepest_nesting));
  }

  [[noreturn]] void refuse_second_document() const {
    lines_.refuse(second_start_,
                  "a second YAML document starts here; remove the `---` or stray text, or line up the settings above");
  }

  /// "!sm" is a tag to YAML, which would leave the value empty.
  [[noreturn]] void refuse_tag(const YAML::Mark& mark, const std::string& tag) const {
    lines_.refuse(mark.line, fmt::format("{} is a YAML tag; to leave out a plugin, write ^ before it", shown(tag)));
  }

  const Lines& lines_;
  int documents_ = 0;
  int second_start_ = 0;
  std::vector<Unfinished> unfinished_;
  std::map<YAML::anchor_t, std::shared_ptr<const YamlNode>> anchors_;
  std::shared_ptr<const YamlNode> root_ = std::make_shared<YamlNode>();
};

}  // namespace

std::shared_ptr<const YamlNode> parse_yaml(std::string text, std::string_view origin) {
  end_lines_with_line_feeds(text);
  const Lines lines(text, origin);
  lines.check_indentation();
  blank_leading_tabs(text);
  TreeBuilder builder(lines);
  try {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) continue;
  } catch (const YAML::Exception& error) {
    lines.explain(error);
  }
  return builder.root();
}

std::string write_bracketed(const std::vector<std::string>& items) {
  YAML::Emitter out;
  out << YAML::Flow << YAML::BeginSeq;
  for (const std::string& item : items) out << YAML::DoubleQuoted << item;
  out << YAML::EndSeq;
  return out.c_str();
}

std::vector<std::string> read_bracketed(const std::string& text) {
  const auto list = parse_yaml(text, "list");
  std::vector<std::string> items;
  for (const auto& item : list->children) {
    if (list->type != Type::sequence || item->type != Type::scalar) throw Error("{} is no plain list", shown(text));
    items.push_back(item->text);
  }
  return items;
}

}  // namespace weft::detail
