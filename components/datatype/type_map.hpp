#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include <weft/datatype/checked.hpp>
#include <weft/datatype/datatype.hpp>
#include <weft/datatype/layout.hpp>

namespace weft::datatype {

/// The sums and bounds of a type map. Whatever would make one overflow throws.
struct Shape {
  Shape() noexcept {}  // the default one would be a string instruction, which takes longer than making a type

  std::ptrdiff_t size = 0;
  std::ptrdiff_t external_size = 0;  // in external32
  std::ptrdiff_t elements = 0;       // basic ones, of which a pair has two
  std::ptrdiff_t alignment = 1;      // a power of two
  std::ptrdiff_t data_begin = 0;     // both 0 if there is no data
  std::ptrdiff_t data_end = 0;
  std::optional<std::ptrdiff_t> lower_marker;
  std::optional<std::ptrdiff_t> upper_marker;
  std::optional<Predefined> basis;  // the predefined type that all the data is of, if there is only one

  std::ptrdiff_t lower_bound() const noexcept {
    if (lower_marker) return *lower_marker;
    return upper_marker ? std::min(data_begin, *upper_marker) : data_begin;
  }
  /// Without an upper marker, it is rounded up to the alignment.
  std::ptrdiff_t extent() const;

  /// Takes in `count` instances of another, whose origins lie from `lowest` to `highest`. The count is positive.
  void enclose(const Shape& part, std::ptrdiff_t lowest, std::ptrdiff_t highest, std::ptrdiff_t count);
  /// The same for instances that are `stride` bytes apart, of which there may be none.
  void enclose_array(const Shape& part, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::ptrdiff_t count);
};

inline std::ptrdiff_t Shape::extent() const {
  if (upper_marker) return checked_difference(*upper_marker, lower_bound());
  const std::ptrdiff_t span = checked_difference(data_end, lower_bound());
  return checked_sum(span, (alignment - (span & (alignment - 1))) & (alignment - 1));
}

[[gnu::always_inline]] inline void Shape::enclose(const Shape& part, std::ptrdiff_t lowest, std::ptrdiff_t highest,
                                                  std::ptrdiff_t count) {
  if (part.lower_marker) {
    const std::ptrdiff_t marker = checked_sum(lowest, *part.lower_marker);
    lower_marker = std::min(lower_marker.value_or(marker), marker);
  }
  if (part.upper_marker) {
    const std::ptrdiff_t marker = checked_sum(highest, *part.upper_marker);
    upper_marker = std::max(upper_marker.value_or(marker), marker);
  }
  if (part.size == 0) return;

  const bool first = size == 0;
  const std::ptrdiff_t begin = checked_sum(lowest, part.data_begin);
  const std::ptrdiff_t end = checked_sum(highest, part.data_end);
  data_begin = first ? begin : std::min(data_begin, begin);
  data_end = first ? end : std::max(data_end, end);
  checked_difference(data_end, data_begin);
  size = checked_sum(size, checked_product(count, part.size));
  external_size += count * part.external_size;  // neither of these exceeds the size
  elements += count * part.elements;
  alignment = std::max(alignment, part.alignment);
  basis = first || basis == part.basis ? part.basis : std::nullopt;
}

[[gnu::always_inline]] inline void Shape::enclose_array(const Shape& part, std::ptrdiff_t displacement,
                                                        std::ptrdiff_t stride, std::ptrdiff_t count) {
  if (count == 0) return;
  const std::ptrdiff_t last = checked_sum(displacement, checked_product(count - 1, stride));
  enclose(part, std::min(displacement, last), std::max(displacement, last), count);
}

/// A stretch of a type signature.
struct Member {
  Ref<const Datatype> type;
  std::ptrdiff_t count;
};

/// All that a datatype says about memory.
struct TypeMap {
  Shape shape;
  Placement placement;
  /// What has data, in packed order. Empty where the basis says as much: only a named pair has both.
  std::vector<Member> signature;
};

}  // namespace weft::datatype
