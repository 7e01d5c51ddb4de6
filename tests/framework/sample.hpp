// A kind of plugin that only the tests know, and a parameter of every type.
#pragma once

#include <weft/framework/plugin.hpp>

namespace sample {

using namespace weft;
using namespace std::chrono_literals;

struct Kind {
  static constexpr KindInfo info{.name = "sample", .help = "Samples to use.", .must_match = true};
  using Factory = Offer<std::string>(const Settings&);
};

inline void require_digits(std::string_view text) {
  if (text.find_first_not_of("0123456789") != text.npos) throw Error("'{}' is no port", text);
}

constexpr FlagParameter flag{.name = "sample_full_flag", .help = "A flag."};
constexpr IntegerParameter count{.name = "sample_full_count", .default_value = 3, .min = -5, .help = "An integer."};
constexpr RealParameter share{.name = "sample_full_share", .default_value = 0.5, .max = 1, .help = "A real."};
constexpr SizeParameter limit{
    .name = "sample_full_limit", .default_value = 4_KiB, .max = 1_GiB, .help = "A size.", .must_match = true};
constexpr DurationParameter delay{.name = "sample_full_delay", .default_value = 2ms, .help = "A duration."};
constexpr TextParameter label{.name = "sample_full_label", .default_value = "plain", .help = "A text."};
constexpr ChoiceParameter mode{
    .name = "sample_full_mode", .default_value = "fast", .choices = {"safe", "fast"}, .help = "A choice."};
constexpr PathParameter output{.name = "sample_full_output", .help = "A path."};
constexpr ListParameter banned{.name = "sample_full_banned", .help = "A list."};
constexpr ListParameter ports{
    .name = "sample_full_ports", .help = "A checked list.", .check = require_digits, .conflicts_with = banned.name};

}  // namespace sample
