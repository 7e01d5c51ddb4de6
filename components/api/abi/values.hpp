// This ABI's types and constants. Everything in this folder is compiled once for each ABI.
#pragma once

#include <cstdint>
#include <type_traits>

#include <mpi_values.h>

namespace weft::api {

/// A row of a generated table of constants.
template <class T>
struct Named {
  T value;
  const char* name;
  const char* meaning;
};

/// A handle as a number. Every valid one fits in 32 bits.
template <class Handle>
std::uintptr_t bits_of(Handle handle) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

template <class Handle>
int to_int(Handle handle) noexcept {
  return static_cast<int>(bits_of(handle));
}

template <class Handle>
Handle from_bits(std::uint32_t bits) noexcept {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Handle>(std::uintptr_t{bits});
  } else {
    return static_cast<Handle>(bits);
  }
}

}  // namespace weft::api
