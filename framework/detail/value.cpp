#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <span>

#include <weft/framework/detail/text.hpp>
#include <weft/framework/detail/value.hpp>

namespace weft {
namespace {

using detail::shown;
using Type = ParameterType;
using Shape = detail::Assignment::Shape;

struct Unit {
  std::int64_t factor;
  std::string_view name;
  std::string_view spellings;
};

/// A kind of whole number, with its units from the largest down.
struct Quantity {
  std::string_view description;
  std::span<const Unit> units;
};

constexpr std::array<Unit, 5> size_units{{{1LL << 40, "TiB", "t tb ti tib"},
                                          {1 << 30, "GiB", "g gb gi gib"},
                                          {1 << 20, "MiB", "m mb mi mib"},
                                          {1 << 10, "KiB", "k kb ki kib"},
                                          {1, "", "b byte bytes"}}};
constexpr std::array<Unit, 6> time_units{{{3'600'000'000'000, "h", "h hr hour hours"},
                                          {60'000'000'000, "min", "m min mins minute minutes"},
                                          {1'000'000'000, "s", "s sec secs second seconds"},
                                          {1'000'000, "ms", "ms msec millisecond milliseconds"},
                                          {1'000, "us", "us \u00B5s \u03BCs usec microsecond microseconds"},
                                          {1, "ns", "ns nsec nanosecond nanoseconds"}}};

Quantity quantity_of(Type type) {
  if (type == Type::size) return {"a size, such as 4096, 64KiB or 1.5M", size_units};
  if (type == Type::duration) return {"a time with its unit, such as 50us, 10ms or 2s", time_units};
  return {type == Type::real ? "a number, such as 0.25" : "a whole number", {}};
}

bool is_one_of(const std::string& word, std::string_view words) {
  const auto list = detail::split(words, " ");
  return std::ranges::find(list, word) != list.end();
}

std::string spell_whole(Type type, std::int64_t value) {
  if (type == Type::flag) return value != 0 ? "true" : "false";
  for (const Unit& unit : quantity_of(type).units) {
    if (value != 0 && value % unit.factor == 0) return fmt::format("{}{}", value / unit.factor, unit.name);
  }
  return std::to_string(value);
}

bool parse_flag(const std::string& text) {
  const std::string word = detail::lower_case(text);
  if (is_one_of(word, "true yes on y 1 enable enabled")) return true;
  if (is_one_of(word, "false no off n 0 disable disabled")) return false;
  throw Error("{} is neither true nor false (yes, on and 1 also serve, as do no, off and 0)", shown(text));
}

/// In bytes or nanoseconds where there is a unit. A long double holds every 64-bit integer exactly.
long double parse_number(Type type, const std::string& text) {
  const Quantity quantity = quantity_of(type);
  const auto refusal = [&] { return Error("{} is not {}", shown(text), quantity.description); };

  std::string word = detail::lower_case(text);
  std::erase(word, '_');
  const bool hexadecimal = word.starts_with("0x");
  word.erase(0, hexadecimal ? 2 : word.starts_with('+') ? 1 : 0);
  long double number = 0;
  const auto [rest, error] = std::from_chars(word.data(), word.data() + word.size(), number,
                                             hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc{} || !std::isfinite(number) || (number < 0 && text[0] != '-')) throw refusal();

  if (const std::string written(detail::trimmed(rest)); !written.empty()) {
    for (const Unit& unit : quantity.units) {
      if (is_one_of(written, unit.spellings)) return std::round(number * static_cast<long double>(unit.factor));
    }
    throw refusal();
  }
  const bool lacks_unit = type == Type::duration && number != 0;
  if (lacks_unit || (type != Type::real && number != std::round(number))) throw refusal();
  return number;
}

void set_number(Setting& setting, const std::string& text) {
  const Declaration& declared = setting.declaration;
  const long double number = parse_number(declared.type, text);
  bool inside = false;
  if (declared.type == Type::real) {
    setting.real = static_cast<double>(number);
    inside = setting.real >= declared.real.min && setting.real <= declared.real.max;
  } else if (number >= declared.whole.min && number <= declared.whole.max) {
    setting.whole = static_cast<std::int64_t>(number);
    inside = true;
  }
  if (!inside) throw Error("{} is out of range; use {}", shown(text), setting.range());
}

/// Returns the place of `word` among the choices, and gives it their spelling.
std::int64_t choose(const Declaration& declared, std::string& word) {
  const std::vector<std::string> choices(declared.choices.begin(), declared.choices.end());
  const auto found = std::ranges::find(choices, detail::lower_case(word));
  if (found == choices.end()) {
    throw Error("{} is not one of {}{}", shown(word), detail::joined(choices, ", "),
                detail::suggestion(detail::lower_case(word), choices));
  }
  word = *found;
  return found - choices.begin();
}

std::string absolute_path(std::string path, const std::string& folder) {
  const char* home = std::getenv("HOME");
  if (home != nullptr && (path == "~" || path.starts_with("~/"))) path.replace(0, 1, home);
  // Only "." is dropped: what ".." means depends on symbolic links.
  std::filesystem::path result;
  for (const auto& part : std::filesystem::absolute(std::filesystem::path(folder) / path)) {
    if (part != "." && !part.empty()) result /= part;
  }
  return result;
}

/// Applies what the declaration says of a text, or of one item of a list.
void refine(Setting& setting, std::string& text, const std::string& folder) {
  const Declaration& declared = setting.declaration;
  if (declared.choices.size() != 0) setting.whole = choose(declared, text);
  if (text.empty()) return;
  if (declared.type == Type::path || declared.type == Type::paths) text = absolute_path(text, folder);
  if (declared.check != nullptr) declared.check(text);
}

std::string_view separators_of(Type type) { return type == Type::paths ? ",:\n" : ",\n"; }

std::vector<std::string> items_of(Type type, const detail::Assignment& assignment) {
  auto texts = assignment.texts;
  bool apart = assignment.shape == Shape::sequence;
  if (assignment.shape == Shape::scalar && detail::trimmed(texts[0]).starts_with('[')) {
    texts = detail::read_bracketed(texts[0]);
    apart = true;
  }
  if (!apart || type != Type::paths) return detail::split(detail::joined(texts, ","), separators_of(type));
  std::erase(texts, "");
  return texts;
}

void set_value(Setting& setting, const detail::Assignment& assignment) {
  const Type type = setting.declaration.type;
  if (setting.is_list()) {
    setting.items = items_of(type, assignment);
    for (std::string& item : setting.items) refine(setting, item, assignment.folder);
    // Ranks get the list as it is spelled, and brackets are YAML, which holds only Unicode.
    if (items_of(type, {.texts = {setting.spelled()}}) != setting.items) {
      throw Error("an item has to be quoted, so all must be UTF-8");
    }
    return;
  }
  if (assignment.texts.size() > 1) throw Error("takes one value, not a list");
  const std::string text(assignment.texts.empty() ? "" : detail::trimmed(assignment.texts[0]));
  if (text.empty() && type != Type::text && type != Type::path) throw Error("has no value; give one, or remove it");
  if (type == Type::flag) {
    setting.whole = parse_flag(text) ? 1 : 0;
  } else if (type == Type::text || type == Type::path || type == Type::choice) {
    setting.text = text;
    refine(setting, setting.text, assignment.folder);
  } else {
    set_number(setting, text);
  }
}

}  // namespace

std::string Setting::spelled() const {
  const Type type = declaration.type;
  if (type == Type::real) return fmt::format("{}", real);
  if (type == Type::text || type == Type::path || type == Type::choice) return text;
  if (!is_list()) return spell_whole(type, whole);
  const bool plain = std::ranges::all_of(items, [type](const std::string& item) {
    return item.find_first_of(separators_of(type)) == item.npos && item == detail::trimmed(item) && item[0] != '[';
  });
  return plain ? detail::joined(items, ",") : detail::write_bracketed(items);
}

// A relative path is shown as it was declared, since what it means depends on where a job runs.
std::string Setting::spelled_default() const {
  return declaration.type == Type::path ? std::string(declaration.default_text)
                                        : detail::default_setting(declaration).spelled();
}

std::string Setting::range() const {
  const Type type = declaration.type;
  constexpr auto unbounded = std::numeric_limits<std::int64_t>::max();
  const auto between = [](const auto& min, const auto& max, bool open) {
    return open ? fmt::format("{} or more", min) : fmt::format("{} to {}", min, max);
  };
  if (type == Type::real) {
    return between(declaration.real.min, declaration.real.max, declaration.real.max == static_cast<double>(unbounded));
  }
  if (type == Type::integer || type == Type::size || type == Type::duration) {
    const auto& limits = declaration.whole;
    return between(spell_whole(type, limits.min), spell_whole(type, limits.max), limits.max == unbounded);
  }
  return detail::joined({declaration.choices.begin(), declaration.choices.end()}, ", ");
}

Setting detail::default_setting(const Declaration& declaration) {
  const auto outside = [](const auto& numbers) {
    return numbers.default_value < numbers.min || numbers.default_value > numbers.max;
  };
  if (outside(declaration.whole) || outside(declaration.real)) {
    throw Error("the default of {} is out of its own range", declaration.name);
  }
  Setting setting{
      .declaration = declaration, .whole = declaration.whole.default_value, .real = declaration.real.default_value};
  if (!declaration.default_text.empty() || declaration.type == Type::choice) {
    assign(setting, {.texts = {std::string(declaration.default_text)}, .source = "default"});
    setting.source.clear();
  }
  return setting;
}

void detail::assign(Setting& setting, const Assignment& assignment) {
  try {
    set_value(setting, assignment);
  } catch (const std::exception& error) {
    throw Error("{}: {}: {}", assignment.source, setting.declaration.name, error.what());
  }
  setting.source = assignment.source;
}

}  // namespace weft
