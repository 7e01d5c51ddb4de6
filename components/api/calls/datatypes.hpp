// Making datatypes, asking about them, and packing by hand.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <weft/api/calls/arguments.hpp>
#include <weft/core/ranks.hpp>
#include <weft/datatype/constructors.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/datatype/description.hpp>
#include <weft/datatype/signature.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::api {

using datatype::Numbers;

[[noreturn, gnu::cold]] void throw_negative_count(Numbers counts, std::size_t index, const char* name);
[[noreturn, gnu::cold]] void throw_large_counts();

[[gnu::always_inline]] inline Numbers require_counts(Numbers counts, const char* name) {
  const std::size_t negative = counts.find([](std::ptrdiff_t count) { return count < 0; });
  if (negative != counts.size()) throw_negative_count(counts, negative, name);
  return counts;
}

/// Whether a constructor was called in its `_c` form, which decides how MPI_Type_get_contents sorts the arguments.
enum class Form : std::uint8_t { plain, large };

/// From a count, or an array of them, as the caller gave it.
template <class Raw>
constexpr Form form_of(Raw) noexcept {
  return sizeof(std::remove_pointer_t<Raw>) == sizeof(int) ? Form::plain : Form::large;
}

/// Of strides and displacements.
enum class Unit : std::uint8_t { elements, bytes };

/// An array's order, with the ABI's constant for MPI_Type_get_contents to give back.
struct ArrayOrder {
  int constant;
  datatype::Order order;
};

/// The arrays of MPI_Type_create_darray as they were given.
struct Grid {
  Numbers sizes;
  std::span<const int> distributions;
  std::span<const int> blocks;
  std::span<const int> processes;
};

Ref<Datatype> contiguous_type(Form form, std::int64_t count, const Datatype& old);
Ref<Datatype> vector_type(Form form, Unit unit, std::int64_t count, std::int64_t length, std::int64_t stride,
                          const Datatype& old);
Ref<Datatype> indexed_type(Form form, Unit unit, Numbers lengths, Numbers displacements, const Datatype& old);
Ref<Datatype> indexed_block_type(Form form, Unit unit, std::int64_t length, Numbers displacements, const Datatype& old);
Ref<Datatype> struct_type(Form form, Numbers lengths, Numbers displacements, std::span<Datatype* const> types);
Ref<Datatype> subarray_type(Form form, Numbers sizes, Numbers subsizes, Numbers starts, ArrayOrder order,
                            const Datatype& old);
Ref<Datatype> darray_type(Form form, int processes, int rank, const Grid& grid,
                          std::span<const datatype::Dealing> dealings, ArrayOrder order, const Datatype& old);
Ref<Datatype> resized_type(Form form, const Datatype& old, std::int64_t lower_bound, std::int64_t extent);

void type_dup(const Datatype& old, Ref<Datatype>& copy);
void type_free(const Datatype& type);

inline void type_get_extent(const Datatype& type, std::int64_t& lower_bound, std::int64_t& extent) noexcept {
  lower_bound = type.lower_bound();
  extent = type.extent();
}

inline void type_get_true_extent(const Datatype& type, std::int64_t& lower_bound, std::int64_t& extent) noexcept {
  lower_bound = type.true_lower_bound();
  extent = type.true_extent();
}

/// Throws if the type was made with large counts, which the plain calls cannot describe.
inline const datatype::Recipe& plain_recipe(const Datatype& type) {
  if (!recipe_of(type).large_counts.empty()) throw_large_counts();
  return recipe_of(type);
}

template <class Count>
datatype::Combiner read_envelope(const datatype::Recipe& recipe, Count& integers, Count& addresses, Count& types) {
  integers = static_cast<Count>(recipe.integers.size());
  addresses = static_cast<Count>(recipe.addresses.size());
  types = static_cast<Count>(recipe.types.size());
  return recipe.combiner;
}

/// Throws unless the array can take `needed` values.
void require_room(const void* array, std::int64_t room, std::size_t needed, const char* name);

inline std::int64_t count_in(const Datatype& type, std::size_t bytes) noexcept {
  if (type.size() == 0) return bytes == 0 ? 0 : undefined;
  return bytes % type.size() == 0 ? static_cast<std::int64_t>(bytes / type.size()) : undefined;
}

inline void get_elements(const request::Status& status, const Datatype& type, std::int64_t& count) noexcept {
  count = elements_in(type, static_cast<std::ptrdiff_t>(status.bytes));
}
void status_set_elements(request::Status& status, const Datatype& type, std::int64_t count);

/// A user's buffer of packed bytes, and how far into it the work has come.
struct PackedBuffer {
  const void* base;
  std::int64_t size;
  std::int64_t& position;

  /// Advances over the next `length` bytes and returns them. Throws if there are fewer.
  WritableBytes take(std::int64_t length) const {
    if (!has_room(length) || (base == nullptr && length != 0)) refuse(length);
    auto* const start = static_cast<std::byte*>(const_cast<void*>(base));
    return {datatype::displace(start, std::exchange(position, position + length)), static_cast<std::size_t>(length)};
  }

 private:
  bool has_room(std::int64_t length) const noexcept { return size >= position && length <= size - position; }
  [[noreturn, gnu::cold]] void refuse(std::int64_t length) const;
};

std::string_view require_external32(std::string_view representation);

inline std::int64_t packed_size(std::int64_t count, const Datatype& type) {
  return datatype::checked_product(count, static_cast<std::int64_t>(type.size()));
}
std::int64_t external_size(std::int64_t count, const Datatype& type);
[[gnu::always_inline]] inline void pack_into(const Buffer& data, const PackedBuffer& packed) {
  pack(data, 0, packed.take(std::ssize(data)));
}
[[gnu::always_inline]] inline void unpack_from(const PackedBuffer& packed, const Buffer& data) {
  unpack(data, 0, packed.take(std::ssize(data)));
}
void pack_external_into(const Buffer& data, PackedBuffer packed);
void unpack_external_from(PackedBuffer packed, const Buffer& data);

}  // namespace weft::api
