// The tool interface, which has nothing to show. Its calls return their errors and run no handler.
#pragma once

#include <weft/api/abi/values.hpp>

namespace weft::api::tool {

int start(int required, int* provided) noexcept;
int finish() noexcept;

/// `code`, unless the interface has not been started.
int refuse(int code) noexcept;
int give_zero(int* number) noexcept;

int open_session(MPI_T_pvar_session* session) noexcept;
int close_session(MPI_T_pvar_session* session) noexcept;
/// Succeeds for MPI_T_PVAR_ALL_HANDLES, of which there are none.
int apply_to_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle) noexcept;

}  // namespace weft::api::tool
