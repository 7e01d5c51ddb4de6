// A block in memory from MPI_Alloc_mem need not be posted: its readers can be told where it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <weft/datatype/buffer.hpp>
#include <weft/host/shared_heap.hpp>

namespace weft::collective::sm {

/// What is posted in place of a block.
struct Loan {
  host::HeapPlace place;
  std::uint64_t size;

  static std::optional<Loan> of(const datatype::Buffer& block) noexcept {
    if (block.size() == 0) return Loan{};
    const auto place = block.contiguous() ? host::locate_shared({block.data(), block.size()}) : std::nullopt;
    return place ? std::optional(Loan{*place, block.size()}) : std::nullopt;
  }
};

/// Finds the blocks that are lent to this rank in one call.
class Borrower {
 public:
  /// Valid until clear().
  Bytes borrow(const std::byte* posted) {
    const auto [place, size] = load<Loan>(posted);
    if (size == 0) return {};
    if (const std::byte* block = host::map_shared(place, size)) return {block, size};
    const std::size_t lead = place.offset % host::SharedFile::alignment;
    return {windows_.emplace_back(host::SharedFile(place.arena).map(place.offset - lead, lead + size)).data() + lead,
            size};
  }

  void clear() noexcept { windows_.clear(); }

 private:
  std::vector<host::Mapping> windows_;  // on arenas for which there is too little address space
};

}  // namespace weft::collective::sm
