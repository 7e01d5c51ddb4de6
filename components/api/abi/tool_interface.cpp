#include <atomic>

#include <weft/api/abi/tool_interface.hpp>

namespace weft::api::tool {
namespace {

std::atomic<int> starts;

/// A session holds nothing, so one handle serves for all.
MPI_T_pvar_session empty_session() noexcept { return reinterpret_cast<MPI_T_pvar_session>(&starts); }

template <class T>
int give(T* to, T value) noexcept {
  const int code = refuse(to == nullptr ? MPI_T_ERR_INVALID : MPI_SUCCESS);
  if (to != nullptr && code == MPI_SUCCESS) *to = value;
  return code;
}

}  // namespace

int start(int required, int* provided) noexcept {
  if (provided == nullptr) return MPI_T_ERR_INVALID;
  *provided = required;
  ++starts;
  return MPI_SUCCESS;
}

int finish() noexcept {
  const int code = refuse(MPI_SUCCESS);
  if (code == MPI_SUCCESS) --starts;
  return code;
}

int refuse(int code) noexcept { return starts > 0 ? code : MPI_T_ERR_NOT_INITIALIZED; }

int give_zero(int* number) noexcept { return give(number, 0); }

int open_session(MPI_T_pvar_session* session) noexcept { return give(session, empty_session()); }

int close_session(MPI_T_pvar_session* session) noexcept {
  if (session != nullptr && *session != empty_session()) return refuse(MPI_T_ERR_INVALID_SESSION);
  return give(session, MPI_T_PVAR_SESSION_NULL);
}

int apply_to_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle) noexcept {
  if (session != empty_session()) return refuse(MPI_T_ERR_INVALID_SESSION);
  return refuse(handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}

}  // namespace weft::api::tool
