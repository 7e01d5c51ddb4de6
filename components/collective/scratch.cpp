#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <weft/collective/scratch.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::collective {
namespace {

constexpr std::ptrdiff_t alignment = 64;
constexpr std::size_t largest_kept = 4_MiB;

}  // namespace

datatype::Buffer Scratch::like(const datatype::Buffer& model) {
  const datatype::Datatype& type = *model.type;
  const std::ptrdiff_t last = model.count == 0 ? 0 : static_cast<std::ptrdiff_t>(model.count - 1) * type.extent();
  // A program's function may assign whole elements, padding and all.
  const std::ptrdiff_t element = std::max(type.true_extent(), std::abs(type.extent()));
  const std::ptrdiff_t lowest = type.true_lower_bound() + std::min<std::ptrdiff_t>(last, 0);
  const std::ptrdiff_t aligned = lowest & -alignment;
  const std::ptrdiff_t size = model.count == 0 ? 0 : lowest - aligned + std::abs(last) + element;
  return {datatype::displace(take(size), -aligned), model.count, &type};
}

std::byte* Scratch::take(std::size_t size) {
  if (taken_ == pieces_.size()) pieces_.emplace_back();
  Piece& piece = pieces_[taken_];
  if (piece.size < size) {
    piece = {};
    piece = {std::make_unique_for_overwrite<std::byte[]>(size + alignment), size};
  }
  ++taken_;
  return datatype::displace(piece.memory.get(), -reinterpret_cast<std::intptr_t>(piece.memory.get()) & (alignment - 1));
}

void Scratch::clear() noexcept {
  for (; taken_ > 0; --taken_) {
    if (pieces_[taken_ - 1].size > largest_kept) pieces_[taken_ - 1] = {};
  }
}

}  // namespace weft::collective
