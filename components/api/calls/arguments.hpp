// What the calls receive, and the checks on their arguments that are the same in every ABI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/communicator/communicator.hpp>
#include <weft/communicator/info.hpp>
#include <weft/communicator/world.hpp>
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

/// An array of counts or displacements in 64 bits, whichever width the caller used.
class Integers : public std::span<const std::int64_t> {
 public:
  explicit Integers(std::span<const std::int64_t> wide) noexcept : span(wide) {}
  template <class Other>
  explicit Integers(std::span<const Other> other) : copy_(other.begin(), other.end()) {
    span::operator=(copy_);
  }
  Integers(Integers&&) noexcept = default;

 private:
  std::vector<std::int64_t> copy_;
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

void require_counts(std::span<const std::int64_t> counts, const char* name);

template <class Count>
Integers to_counts(std::span<const Count> raw, const char* name) {
  Integers counts(raw);
  require_counts(counts, name);
  return counts;
}

/// Stores as much of `text` as fits in `room` bytes with its terminator, and returns how much that was.
int copy_string(std::string_view text, char* to, std::size_t room) noexcept;

}  // namespace weft::api
