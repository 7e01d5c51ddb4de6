#pragma once

#include <string>
#include <vector>

#include <weft/runtime/launcher.hpp>

namespace weft::pml {

class Pml;

/// Says which paths this rank uses for which peers, after `preamble`. Ranks in the same situation say the same.
std::string describe_routes(std::string preamble, Pml& pml, runtime::Launcher& launcher);

/// Prints what each rank said, once for all that said the same.
void print_grouped(const std::vector<std::string>& by_rank);

}  // namespace weft::pml
