#include <algorithm>
#include <array>

#include <weft/datatype/convertor.hpp>
#include <weft/datatype/layout.hpp>

namespace weft::datatype {

void convert(const Mover& mover, const Buffer& buffer, std::size_t offset, WritableBytes piece) noexcept {
  if (piece.empty()) return;
  const auto& [origin, layout] = buffer.type->map().placement;
  layout->move(mover, displace(buffer.base, origin), buffer.type->extent(), offset, piece.data(), piece.size());
}

void copy(const Buffer& from, const Buffer& to) noexcept {
  const std::size_t size = std::min(from.size(), to.size());
  if (to.contiguous()) return pack(from, 0, {to.data(), size});
  if (from.contiguous()) return unpack(to, 0, {from.data(), size});

  alignas(64) std::array<std::byte, 8_KiB> staging;
  for (std::size_t offset = 0; offset < size; offset += staging.size()) {
    const WritableBytes piece{staging.data(), std::min(staging.size(), size - offset)};
    pack(from, offset, piece);
    unpack(to, offset, piece);
  }
}

}  // namespace weft::datatype
