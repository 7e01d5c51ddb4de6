#pragma once

#include <cstddef>

#include <weft/core/copy.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/datatype/mover.hpp>
#include <weft/framework/bytes.hpp>

// Moves bytes between a buffer and its packed form. There is no state, so pieces may come in any order, from any
// thread, and may split an element. A piece must lie within the buffer's size.

namespace weft::datatype {

/// The general case of pack() and unpack().
void convert(const Mover& mover, const Buffer& buffer, std::size_t offset, WritableBytes piece) noexcept;

/// Fills `out` with the packed bytes from `offset` on.
inline void pack(const Buffer& buffer, std::size_t offset, WritableBytes out) noexcept {
  if (buffer.contiguous()) [[likely]] {
    copy_bytes(out.data(), buffer.data() + offset, out.size());
  } else {
    convert(find_mover(Direction::pack), buffer, offset, out);
  }
}

/// Stores `in` as the packed bytes from `offset` on. Never writes to the gaps.
inline void unpack(const Buffer& buffer, std::size_t offset, Bytes in) noexcept {
  if (buffer.contiguous()) [[likely]] {
    copy_bytes(buffer.data() + offset, in.data(), in.size());
  } else {
    convert(find_mover(Direction::unpack), buffer, offset, {const_cast<std::byte*>(in.data()), in.size()});
  }
}

/// Copies between two layouts of one signature, as many bytes as the smaller has. Their data must not overlap.
void copy(const Buffer& from, const Buffer& to) noexcept;

}  // namespace weft::datatype
