#include <algorithm>
#include <array>

#include <weft/core/prefetch.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/datatype/description.hpp>

namespace weft::datatype {
namespace {

/// Fits in the first-level cache beside the memory that streams past.
using Staging = std::array<std::byte, 16_KiB>;

/// Whether the loops can work on the packed bytes where they lie: those are near, or few, or in runs that stream.
bool moves_directly(const Buffer& buffer, std::size_t size, Sharing sharing) noexcept {
  if (sharing == Sharing::this_core || size < 1_KiB) return true;
  if (copy_style == CopyStyle::loop && size > 8_KiB) return true;  // such a processor's own prefetching keeps up
  const Layout& layout = *map_of(*buffer.type).placement.layout;
  return layout.size() / layout.run_count() > 2_KiB;
}

}  // namespace

void convert(const Mover& mover, const Buffer& buffer, std::size_t offset, WritableBytes piece) noexcept {
  if (piece.empty()) return;
  const auto& [origin, layout] = map_of(*buffer.type).placement;
  layout->move(mover, displace(buffer.base, origin), buffer.type->extent(), offset, piece.data(), piece.size());
}

void pack_gapped(const Buffer& buffer, std::size_t offset, WritableBytes out, Sharing sharing) noexcept {
  const Mover& mover = find_mover(Direction::pack);
  if (moves_directly(buffer, out.size(), sharing)) return convert(mover, buffer, offset, out);

  alignas(64) Staging staging;
  for (std::size_t done = 0; done < out.size(); done += staging.size()) {
    const std::size_t size = std::min(staging.size(), out.size() - done);
    convert(mover, buffer, offset + done, {staging.data(), size});
    copy_run(&out[done], staging.data(), size, sharing);
  }
}

void unpack_gapped(const Buffer& buffer, std::size_t offset, Bytes in, Sharing sharing) noexcept {
  const Mover& mover = find_mover(Direction::unpack);
  const WritableBytes piece{const_cast<std::byte*>(in.data()), in.size()};
  if (moves_directly(buffer, in.size(), sharing)) return convert(mover, buffer, offset, piece);

  // A loop of small loads has too few misses in flight, so the next step's lines are asked for ahead of it.
  constexpr std::size_t step = 2_KiB;
  for (std::size_t done = 0, asked = 0; done < in.size(); done += step) {
    const std::size_t ahead = std::min(in.size(), done + 2 * step);
    prefetch(in.data() + asked, ahead - asked);
    asked = ahead;
    convert(mover, buffer, offset + done, piece.subspan(done, std::min(step, in.size() - done)));
  }
}

std::size_t piece_to_overlap(const Buffer& buffer, std::size_t rest) noexcept {
  const Layout& layout = *map_of(*buffer.type).placement.layout;
  if (!layout.crowds_cache(buffer.type->extent())) return rest;
  return std::min(rest, std::max<std::size_t>(many_crowded_runs * (layout.size() / layout.run_count()), 1_KiB));
}

void copy(const Buffer& from, const Buffer& to) noexcept {
  const std::size_t size = std::min(from.size(), to.size());
  if (to.contiguous()) return pack(from, 0, {to.data(), size});
  if (from.contiguous()) return unpack(to, 0, {from.data(), size});

  alignas(64) Staging staging;
  for (std::size_t offset = 0; offset < size; offset += staging.size()) {
    const WritableBytes piece{staging.data(), std::min(staging.size(), size - offset)};
    pack(from, offset, piece);
    unpack(to, offset, piece);
  }
}

}  // namespace weft::datatype
