// How an error leaves the library: through an error handler, and as a code.
#pragma once

#include <weft/api/abi/values.hpp>

namespace weft::api {

/// Called from a catch block, without the engine lock. Runs the error handler that the exception in flight calls for,
/// and returns its code. `comm` is the call's communicator, valid or not.
[[gnu::cold]] int report_exception(const char* call, MPI_Comm comm);

[[gnu::cold]] int report_unsupported(const char* call, MPI_Comm comm);

/// The value of the attribute MPI_LASTUSEDCODE.
int& last_used_code() noexcept;

}  // namespace weft::api
