// A parameter's value, of each type. A text is refused with an Error, or gives a value that reads back the same.
#include <optional>

#include <weft/framework/detail/value.hpp>
#include <weft/framework/error.hpp>

#include "fuzzing.hpp"

namespace weft::fuzz {
namespace {

constexpr ChoiceParameter choice{.name = "choice", .default_value = "one", .choices = {"one", "two"}, .help = "?"};
constexpr std::array<Declaration, 9> declarations{
    FlagParameter{.name = "flag", .help = "?"},
    IntegerParameter{.name = "integer", .min = std::numeric_limits<std::int64_t>::min(), .help = "?"},
    RealParameter{.name = "real", .help = "?"},
    SizeParameter{.name = "size", .help = "?"},
    DurationParameter{.name = "duration", .help = "?"},
    TextParameter{.name = "text", .help = "?"},
    ListParameter{.name = "list", .help = "?"},
    PathsParameter{.name = "paths", .help = "?"},
    choice};

std::optional<Setting> read(const Declaration& declaration, const std::string& text) {
  Setting setting = detail::default_setting(declaration);
  try {
    detail::assign(setting, {.name = std::string(declaration.name), .texts = {text}, .source = "--mca"});
    return setting;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Input input(data, size);
  const Declaration& declaration = declarations[input.below(declarations.size())];
  if (const std::optional<Setting> first = read(declaration, input.remaining_text())) {
    const std::optional<Setting> again = read(declaration, first->spelled());
    require(again && again->whole == first->whole && again->real == first->real && again->text == first->text &&
                again->items == first->items,
            "a value reads back the same");
  }
  return 0;
}

}  // namespace weft::fuzz
