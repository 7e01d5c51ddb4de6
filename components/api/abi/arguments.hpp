// What the generated entry points are made of: the checks and translations that declarations/kinds.api names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include <weft/api/abi/errors.hpp>
#include <weft/api/abi/handles.hpp>
#include <weft/api/abi/status.hpp>
#include <weft/progress/lock.hpp>

namespace weft::api {

/// The engine lock, taken by a call rather than inline, which keeps cold entry points small.
struct CompactGuard {
  CompactGuard() noexcept;
  ~CompactGuard();
  CompactGuard(const CompactGuard&) = delete;
  CompactGuard& operator=(const CompactGuard&) = delete;
};

inline bool is_peer(int rank, const Context& comm) noexcept {
  return static_cast<unsigned>(rank) < static_cast<unsigned>(comm.peers().size());
}

inline int to_destination(int rank, const Context& comm, const char* name) {
  if (is_peer(rank, comm)) [[likely]] {
    return rank;
  }
  if (rank != MPI_PROC_NULL) throw_bad_rank(ErrorClass::rank, rank, comm, name);
  return proc_null;
}

inline int to_source(int rank, const Context& comm, const char* name) {
  return rank == MPI_ANY_SOURCE ? any_source : to_destination(rank, comm, name);
}

inline int to_root(int rank, const Context& comm, const char* name) {
  if (is_peer(rank, comm)) [[likely]] {
    return rank;
  }
  if (!comm.is_inter() || (rank != MPI_ROOT && rank != MPI_PROC_NULL))
    throw_bad_rank(ErrorClass::root, rank, comm, name);
  return rank == MPI_ROOT ? root_self : proc_null;
}

inline int to_tag_or_any(int tag, const char* name) {
  return tag == MPI_ANY_TAG ? any_tag : non_negative<ErrorClass::tag>(tag, name);
}

/// Throws unless the buffer is valid after all, as MPI_BOTTOM may be.
[[gnu::cold]] void check_doubtful_buffer(const void* base, std::int64_t count, const Datatype& type, const char* name);

inline Buffer to_buffer(const void* base, std::int64_t count, const Datatype& type, const char* name) {
  // MPI_BOTTOM, MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC all lie within 2 of null.
  const bool special = reinterpret_cast<std::uintptr_t>(base) + 2 <= 4;
  std::int64_t size = 0;
  if (special || !type.committed() || __builtin_mul_overflow(count, static_cast<std::int64_t>(type.size()), &size))
      [[unlikely]] {
    check_doubtful_buffer(base, count, type, name);
  }
  return {static_cast<std::byte*>(const_cast<void*>(base)), static_cast<std::size_t>(count), &type};
}

template <class Count>
void store_or_undefined(Count* to, std::int64_t value) noexcept {
  *to = std::in_range<Count>(value) ? static_cast<Count>(value) : MPI_UNDEFINED;
}

/// One of an ABI's constants, and the enumerator that it stands for.
template <class Enum>
struct Choice {
  int constant;
  Enum enumerator;
};

[[noreturn, gnu::cold]] void throw_bad_choice(int value, const char* name);

template <class Enum, std::size_t size>
Enum from_abi(const Choice<Enum> (&choices)[size], int constant, const char* name) {
  for (const Choice<Enum>& choice : choices) {
    if (choice.constant == constant) return choice.enumerator;
  }
  throw_bad_choice(constant, name);
}

template <class Enum, std::size_t size>
[[gnu::always_inline]] inline int to_abi(const Choice<Enum> (&choices)[size], Enum enumerator) noexcept {
  // Choices that are listed in the order of their enumerators need no search.
  const auto index = static_cast<std::size_t>(enumerator);
  if (index < size && choices[index].enumerator == enumerator) [[likely]] {
    return choices[index].constant;
  }
  for (const Choice<Enum>& choice : choices) {
    if (choice.enumerator == enumerator) return choice.constant;
  }
  return MPI_UNDEFINED;
}

}  // namespace weft::api
