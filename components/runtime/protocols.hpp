// The start-up protocols, and what they share. Private to this component.
#pragma once

#include <memory>

#include <weft/runtime/launcher.hpp>

namespace weft::runtime {

/// PMI-1 on the socket that PMI_FD names, or at the address in PMI_PORT.
std::unique_ptr<Launcher> connect_by_pmi();
std::unique_ptr<Launcher> connect_by_pmix();

/// The environment variable's value. Throws Error unless it is set to a number.
int number_in_environment(const char* name);

/// Puts this rank's affinity, for pooled_cpus_outnumbered() to read after the first fence.
void publish_affinity(Launcher& launcher);
/// Launcher::crowded() for a launcher that does not say.
bool pooled_cpus_outnumbered(Launcher& launcher);

void flush_standard_streams() noexcept;
/// Ends this process because its launcher has gone.
[[noreturn]] void die_orphaned() noexcept;

}  // namespace weft::runtime
