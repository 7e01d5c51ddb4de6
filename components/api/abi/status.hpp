// MPI_Status. Both ABIs have two private words for the size in bytes; the lowest bit of the second says "cancelled".
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/api/abi/values.hpp>
#include <weft/api/calls/arguments.hpp>

namespace weft::api {

static_assert(undefined == MPI_UNDEFINED);

/// One of the library's ranks, special or not, as this ABI spells it.
inline int abi_rank(int rank) noexcept {
  if (rank >= 0) [[likely]] {
    return rank;
  }
  return rank == any_source ? MPI_ANY_SOURCE : rank == proc_null ? MPI_PROC_NULL : rank == root_self ? MPI_ROOT : rank;
}

#if WEFT_MPICH_ABI
auto& low_word(auto& status) noexcept { return status.count_lo; }
auto& high_word(auto& status) noexcept { return status.count_hi_and_cancelled; }
#else
auto& low_word(auto& status) noexcept { return status.MPI_internal[0]; }
auto& high_word(auto& status) noexcept { return status.MPI_internal[1]; }
#endif

/// MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE are 0 in one ABI and 1 in the other.
inline bool is_ignored(const MPI_Status* status) noexcept { return bits_of(status) <= 1; }

inline bool is_cancelled(const MPI_Status& status) noexcept { return (high_word(status) & 1) != 0; }

inline void set_cancelled(MPI_Status& status, bool cancelled) noexcept {
  high_word(status) = (high_word(status) & ~1) | (cancelled ? 1 : 0);
}

inline void set_bytes(MPI_Status& status, std::size_t bytes, bool cancelled) noexcept {
  low_word(status) = static_cast<int>(bytes);
  high_word(status) = static_cast<int>(bytes >> 32 << 1 | (cancelled ? 1 : 0));
}

inline void set_bytes(MPI_Status& status, std::size_t bytes) noexcept {
  set_bytes(status, bytes, is_cancelled(status));
}

/// Leaves MPI_ERROR alone, as the standard asks.
inline void write_status(MPI_Status* to, const request::Status& status, bool cancelled = false) noexcept {
  if (is_ignored(to)) return;
  to->MPI_SOURCE = any_source == MPI_ANY_SOURCE ? status.source : abi_rank(status.source);
  to->MPI_TAG = status.tag == any_tag ? MPI_ANY_TAG : status.tag;
  set_bytes(*to, status.bytes, cancelled);
}

inline void write_empty_status(MPI_Status* to) noexcept {
  write_status(to, {});
  if (!is_ignored(to)) to->MPI_ERROR = MPI_SUCCESS;
}

/// Only the size is read.
inline request::Status read_status(const MPI_Status& status) noexcept {
  const auto word = [](int value) { return std::size_t{static_cast<std::uint32_t>(value)}; };
  return {.bytes = word(high_word(status)) >> 1 << 32 | word(low_word(status))};
}

[[noreturn, gnu::cold]] void throw_ignored_status(const char* name);

template <class Status>
Status& real_status(Status* status, const char* name) {
  if (is_ignored(status)) throw_ignored_status(name);
  return *status;
}

inline void copy_status(const void* from, void* to) {
  real_status(static_cast<MPI_Status*>(to), "to") = real_status(static_cast<const MPI_Status*>(from), "from");
}

}  // namespace weft::api
