#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace weft {

using Bytes = std::span<const std::byte>;
using WritableBytes = std::span<std::byte>;

constexpr std::size_t operator""_KiB(unsigned long long count) { return count << 10; }
constexpr std::size_t operator""_MiB(unsigned long long count) { return count << 20; }
constexpr std::size_t operator""_GiB(unsigned long long count) { return count << 30; }

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

template <Plain T>
Bytes bytes_of(const T& value) noexcept {
  return std::as_bytes(std::span{&value, 1});
}

/// Reads a value from memory of any alignment.
template <Plain T>
T load(const std::byte* from) noexcept {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Writes a value to memory of any alignment.
template <Plain T>
void store(std::byte* to, const T& value) noexcept {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace weft
