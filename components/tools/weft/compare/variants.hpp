// The ways of saying what is to be compared.
#pragma once

#include "race.hpp"
#include "results.hpp"

namespace weft::tool {

/// Weft with these settings. If they are refused, the variant has failed.
Variant weft_variant(std::string name, Sources sources);

/// Each file, or else `common` alone, with each combination of values. A list is a parameter's name and its values.
std::vector<Variant> combinations(const Sources& common, const std::vector<std::string>& files,
                                  const std::vector<std::vector<std::string>>& lists);

/// Every PML over every transport with which a job can run. A kind that `common` already narrows is varied within that.
std::vector<Variant> runnable_plugins(const Sources& common, Race& race, bool vary_pml = true, bool vary_btl = true);

/// Another MPI library, from its name, its compiler's command and its launcher's.
Variant other_mpi(const std::vector<std::string>& words);
/// The other MPI libraries in PATH.
std::vector<Variant> installed_mpis();

/// Numbers the variants whose names are taken.
void make_names_unique(std::vector<Variant>& variants);

}  // namespace weft::tool
