#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/datatype/datatype.hpp>

namespace weft::datatype {

/// Pointer arithmetic that may start from MPI_BOTTOM, which is null.
inline std::byte* displace(std::byte* base, std::ptrdiff_t offset) noexcept {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset));
}

inline std::byte* displace(std::byte* base, std::ptrdiff_t stride, std::size_t steps) noexcept {
  return displace(base, static_cast<std::ptrdiff_t>(static_cast<std::size_t>(stride) * steps));
}

/// A message's place in memory, as MPI calls give it. Owns neither the memory nor the type.
struct Buffer {
  Buffer() = default;
  Buffer(std::byte* start, std::size_t elements, const Datatype* of) noexcept
      : base(start), count(elements), type(of) {}
  // Field by field. A buffer has mostly just been put together, and a wide load of narrow stores waits for every cache
  // miss before them.
  Buffer(const Buffer& other) noexcept : Buffer(other.base, other.count, other.type) {}
  // NOLINTNEXTLINE(modernize-use-equals-default,bugprone-unhandled-self-assignment)
  Buffer& operator=(const Buffer& other) noexcept {
    base = other.base, count = other.count, type = other.type;
    return *this;
  }

  std::byte* base;  // null for MPI_BOTTOM
  std::size_t count;
  const Datatype* type;

  static Buffer of_bytes(const void* pointer, std::size_t size) noexcept {
    return {static_cast<std::byte*>(const_cast<void*>(pointer)), size, &predefined(Predefined::byte)};
  }

  /// In packed bytes.
  std::size_t size() const noexcept { return count * type->size(); }
  /// Whether the packed bytes lie in memory as one run, in order.
  bool contiguous() const noexcept { return count <= type->contiguous_count(); }
  /// The start of that run.
  std::byte* data() const noexcept { return displace(base, type->true_lower_bound()); }
};

}  // namespace weft::datatype
