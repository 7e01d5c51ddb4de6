// What a program can ask about the library and the machine.
#pragma once

#include <string>

#include <weft/api/calls/arguments.hpp>

namespace weft::api {

/// Says which rank ends the job, and ends it.
[[noreturn]] void abort_job(int code);

std::string processor_name();
std::string library_version();

/// Seconds since some moment that stays the same while the machine is up, and their resolution.
double wall_time() noexcept;
double wall_tick() noexcept;

/// The sizes of the ABI's integer types.
Ref<Info> abi_info();

/// What a Fortran binding tells the standard ABI about its compiler, each at most once.
namespace fortran {

/// Null until it is set.
Ref<Info> info();
void set_info(const Info& info);

/// Returns false, and stores nothing, until they are set.
bool booleans(int size, void* true_value, void* false_value);
void set_booleans(int size, const void* true_value, const void* false_value);

}  // namespace fortran
}  // namespace weft::api
