#pragma once

#include <string>
#include <vector>

#include <weft/framework/plugin.hpp>

namespace weft::detail {

/// The files in a folder whose names end in ".so", sorted. Throws if the folder cannot be read.
std::vector<std::string> plugin_files_in(const std::string& folder);

/// Loads a file for good, and returns its descriptor. Throws an Error with the reason if it is not a sound plugin of a
/// known kind and interface version.
Plugin<AnyKind> load_plugin(const std::string& path);

/// The text of the exception being handled. A plugin may throw anything.
std::string what_was_thrown();

}  // namespace weft::detail
