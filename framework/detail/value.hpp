// Between a value and its text.
#pragma once

#include <weft/framework/detail/assignment.hpp>
#include <weft/framework/settings.hpp>

namespace weft::detail {

/// Throws if the declaration's own default breaks its rules.
Setting default_setting(const Declaration& declaration);
/// Parses and checks the value. An Error reads "SOURCE: NAME: cause".
void assign(Setting& setting, const Assignment& assignment);

}  // namespace weft::detail
