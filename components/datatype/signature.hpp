#pragma once

#include <cstddef>

#include <weft/datatype/buffer.hpp>

// What depends on the sequence of basic types, and not on where they lie.

namespace weft::datatype {

/// How many basic elements the first `bytes` of a message hold. `undefined` if they end inside one.
std::ptrdiff_t elements_in(const Datatype& type, std::ptrdiff_t bytes) noexcept;

/// The reverse. Throws if the size overflows.
std::ptrdiff_t bytes_of_elements(const Datatype& type, std::ptrdiff_t elements);

/// Convert all of a buffer to and from external32, which takes `Shape::external_size` bytes for each of its count.
void pack_external(const Buffer& buffer, std::byte* out) noexcept;
void unpack_external(const Buffer& buffer, const std::byte* in) noexcept;

}  // namespace weft::datatype
