// The files that a comparison leaves.
#pragma once

#include "findings.hpp"

namespace weft::tool {

std::string to_json(const Findings& findings);
std::string to_csv(const Findings& findings);
/// One page that needs no other file, and has no script.
std::string to_html(const Findings& findings);
std::string to_svg(const Findings& findings, const Section& section);

/// Reads the ranks, rows and samples of what to_json wrote.
Results read_results(const std::string& path);

/// Throws an Error unless write_file can write `path`, and either it is absent or `may_overwrite`.
void require_writable(const std::string& path, bool may_overwrite);
void write_file(const std::string& path, std::string_view content, bool may_overwrite);

}  // namespace weft::tool
