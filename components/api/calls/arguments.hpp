// What the calls receive, and the checks on their arguments that are the same in every ABI.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <weft/communicator/communicator.hpp>
#include <weft/communicator/info.hpp>
#include <weft/communicator/world.hpp>
#include <weft/core/copy.hpp>
#include <weft/core/mpi_error.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/request/request.hpp>

namespace weft::api {

using datatype::Buffer;
using datatype::Datatype;
using request::Request;

/// Carries the error code that a user's callback returned to the entry point, which passes it on unchanged.
struct CallbackFailure {
  int code;
};

[[noreturn, gnu::cold]] void throw_null_pointer(const char* name);
[[noreturn, gnu::cold]] void throw_negative(ErrorClass error_class, std::int64_t value, const char* name);
[[noreturn, gnu::cold]] void throw_bad_rank(ErrorClass error_class, int rank, const Context& comm, const char* name);

[[noreturn, gnu::cold]] void throw_not_running();

/// Throws before MPI_Init and after MPI_Finalize.
inline void require_running() {
  if (world::comm_world == nullptr) throw_not_running();
}

template <class T>
[[gnu::always_inline]] inline T& pointee(T* pointer, const char* name) {
  if (pointer == nullptr) throw_null_pointer(name);
  return *pointer;
}

/// A blank value for a call to fill in, once it is known that there is somewhere to store it.
template <class T>
[[gnu::always_inline]] inline T output(const void* destination, const char* name) {
  if (destination == nullptr) throw_null_pointer(name);
  return T{};
}

template <class T>
[[gnu::always_inline]] inline std::span<T> array(T* first, std::size_t size, const char* name) {
  if (first == nullptr && size > 0) throw_null_pointer(name);
  return {first, size};
}

template <ErrorClass error_class, class Result = int>
[[gnu::always_inline]] inline Result non_negative(std::int64_t value, const char* name) {
  if (value < 0) throw_negative(error_class, value, name);
  return static_cast<Result>(value);
}

/// Stores as much of `text` as fits in `room` bytes with its terminator, and returns how much that was.
inline int copy_string(std::string_view text, char* to, std::size_t room) noexcept {
  if (room == 0) return 0;
  const std::size_t length = std::min(text.size(), room - 1);
  copy_bytes(reinterpret_cast<std::byte*>(to), reinterpret_cast<const std::byte*>(text.data()), length);
  to[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace weft::api
