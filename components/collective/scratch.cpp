#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include <sys/mman.h>

#include <weft/collective/scratch.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::collective {
namespace {

constexpr std::ptrdiff_t alignment = 64;
constexpr std::size_t largest_kept = 4_MiB;

/// Memory that is not kept has to be faulted in by every call, which costs more than the call's own work in small
/// pages.
void ask_for_huge_pages(std::byte* memory, std::size_t size) noexcept {
  constexpr std::size_t huge_page = 2_MiB;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % huge_page;
  madvise(memory + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
}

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
    if (size > largest_kept) ask_for_huge_pages(piece.memory.get(), size);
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
