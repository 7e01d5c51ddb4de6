#pragma once

#include <cstddef>

#include <weft/datatype/buffer.hpp>
#include <weft/datatype/copy_run.hpp>
#include <weft/datatype/mover.hpp>
#include <weft/framework/bytes.hpp>

// Moves bytes between a buffer and its packed form. No position is kept, so pieces may come in any order and
// may split an element. A piece must lie within the buffer's size. Layouts tune themselves, so the engine lock is held.

namespace weft::datatype {

/// Moves a piece in the mover's direction, with its loops.
void convert(const Mover& mover, const Buffer& buffer, std::size_t offset, WritableBytes piece) noexcept;

/// The general cases of pack() and unpack().
void pack_gapped(const Buffer& buffer, std::size_t offset, WritableBytes out, Sharing sharing) noexcept;
void unpack_gapped(const Buffer& buffer, std::size_t offset, Bytes in, Sharing sharing) noexcept;

/// How many of a gapped buffer's `rest` bytes to pack at a time for another core, so that it unpacks meanwhile.
std::size_t piece_to_overlap(const Buffer& buffer, std::size_t rest) noexcept;

/// Fills `out` with the packed bytes from `offset` on.
inline void pack(const Buffer& buffer, std::size_t offset, WritableBytes out,
                 Sharing sharing = Sharing::this_core) noexcept {
  if (buffer.contiguous()) [[likely]] {
    copy_run(out.data(), buffer.data() + offset, out.size(), sharing);
  } else {
    pack_gapped(buffer, offset, out, sharing);
  }
}

/// Stores `in` as the packed bytes from `offset` on. Never writes to the gaps.
inline void unpack(const Buffer& buffer, std::size_t offset, Bytes in, Sharing sharing = Sharing::this_core) noexcept {
  if (buffer.contiguous()) [[likely]] {
    copy_run(buffer.data() + offset, in.data(), in.size(), sharing);
  } else {
    unpack_gapped(buffer, offset, in, sharing);
  }
}

/// Copies between two layouts of one signature, as many bytes as the smaller has. Their data must not overlap.
void copy(const Buffer& from, const Buffer& to) noexcept;

}  // namespace weft::datatype
