// A parameter is declared once, by the code that reads it. Parsing, checking, `weft info` and the reference page all
// come from that declaration:
//
//   constexpr SizeParameter eager_limit{
//       .name = "btl_tcp_eager_limit", .default_value = 64_KiB, .max = 1_GiB, .help = "Largest message sent at once."};
//
// A plugin lists its parameters in its descriptor; a linked-in component lists them in a BuiltInParameters.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string_view>
#include <type_traits>

#include <weft/framework/bytes.hpp>

namespace weft {

enum class ParameterType : std::uint8_t { flag, integer, real, size, duration, text, list, path, paths, choice };

/// Throws an Error that says what is wrong with a text, or with one item of a list. Run when settings are loaded.
using TextCheck = void(std::string_view text);

/// A parameter of any type, as the framework sees it.
struct Declaration {
  template <class T>
  struct Numbers {
    T default_value{}, min{}, max{};
  };

  std::string_view name;
  ParameterType type;
  std::string_view help;
  bool must_match = false;
  Numbers<std::int64_t> whole;  ///< For a flag, an integer, bytes or nanoseconds.
  Numbers<double> real;
  std::string_view default_text;
  std::initializer_list<const char*> choices;
  TextCheck* check = nullptr;
  std::string_view conflicts_with;
};

template <class T, ParameterType type>
struct NumericParameter {
  std::string_view name;
  T default_value{};
  T min{};
  T max = T(type == ParameterType::flag ? 1 : std::numeric_limits<std::int64_t>::max());
  std::string_view help;
  bool must_match = false;  ///< The job is refused unless all ranks have the same value.

  constexpr operator Declaration() const {
    Declaration declaration{.name = name, .type = type, .help = help, .must_match = must_match};
    if constexpr (type == ParameterType::real) {
      declaration.real = {default_value, min, max};
    } else if constexpr (type == ParameterType::duration) {
      declaration.whole = {default_value.count(), min.count(), max.count()};
    } else {
      declaration.whole = {static_cast<std::int64_t>(default_value), static_cast<std::int64_t>(min),
                           static_cast<std::int64_t>(max)};
    }
    return declaration;
  }
};

template <ParameterType type>
struct TextualParameter {
  std::string_view name;
  std::string_view default_value;              ///< As a user would type it: "a,b" for a list.
  std::initializer_list<const char*> choices;  ///< In lower case. A list with choices takes only those items.
  std::string_view help;
  bool must_match = false;  ///< The job is refused unless all ranks have the same value.
  TextCheck* check = nullptr;
  std::string_view conflicts_with;  ///< The name of a parameter that a user may not set along with this one.

  constexpr operator Declaration() const {
    return {name, type, help, must_match, {}, {}, default_value, choices, check, conflicts_with};
  }
};

using FlagParameter = NumericParameter<bool, ParameterType::flag>;
using IntegerParameter = NumericParameter<std::int64_t, ParameterType::integer>;
using RealParameter = NumericParameter<double, ParameterType::real>;
using SizeParameter = NumericParameter<std::size_t, ParameterType::size>;
using DurationParameter = NumericParameter<std::chrono::nanoseconds, ParameterType::duration>;
using TextParameter = TextualParameter<ParameterType::text>;
using ListParameter = TextualParameter<ParameterType::list>;
using PathParameter = TextualParameter<ParameterType::path>;  ///< Made absolute when it is read.
using PathsParameter = TextualParameter<ParameterType::paths>;
using ChoiceParameter = TextualParameter<ParameterType::choice>;

/// Makes a component's parameters known to every process that links libweft.so. Define one at namespace scope:
///
///   const BuiltInParameters declared{spin_time, yield_time};
struct BuiltInParameters {
  BuiltInParameters(std::initializer_list<Declaration> parameters);
};

}  // namespace weft
