#include <algorithm>
#include <list>
#include <map>
#include <set>

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <weft/core/registry.hpp>
#include <weft/framework/error.hpp>
#include <weft/host/shared_heap.hpp>

namespace weft::host {
namespace {

/// Freed memory goes back to the kernel once there is this much, so that quick reuse does not fault it in again.
constexpr std::size_t freed_limit = 64_MiB;
constexpr std::size_t least_arena_size = 256_MiB;

/// One file, handed out by best fit. Its accounts are kept outside it.
class Arena {
 public:
  explicit Arena(std::size_t size)
      : file_("weft-heap", size), address_(file_.address()), mapping_(file_.map(0, size)), size_(size) {
    add_gap(0, size);
  }

  std::size_t size() const noexcept { return size_; }

  void* allocate(std::size_t size) {
    const auto fit = gaps_by_size_.lower_bound({size, 0});
    if (fit == gaps_by_size_.end()) return nullptr;
    const auto [gap_size, offset] = *fit;
    blocks_[offset] = size;
    remove_gap(gaps_.find(offset));
    if (gap_size > size) add_gap(offset + size, gap_size - size);
    freed_ -= std::min(freed_, size);
    return mapping_.data() + offset;
  }

  bool free(const void* block) {
    const auto freed = blocks_.extract(offset_of(block));
    if (freed.empty()) return false;
    std::size_t begin = freed.key();
    std::size_t end = begin + freed.mapped();
    if (const auto next = gaps_.find(end); next != gaps_.end()) end += remove_gap(next);
    if (auto previous = gaps_.lower_bound(begin); previous != gaps_.begin()) {
      if (--previous; previous->first + previous->second == begin) begin -= remove_gap(previous);
    }
    add_gap(begin, end - begin);
    if ((freed_ += freed.mapped()) >= freed_limit) {
      for (const auto& [offset, size] : gaps_) madvise(mapping_.data() + offset, size, MADV_REMOVE);
      freed_ = 0;
    }
    return true;
  }

  std::optional<HeapPlace> locate(Bytes bytes) const noexcept {
    const std::size_t offset = offset_of(bytes.data());
    if (offset >= size_ || bytes.size() > size_ - offset) return std::nullopt;
    return HeapPlace{address_, size_, offset};
  }

 private:
  using Sizes = std::map<std::size_t, std::size_t>;  // by offset

  std::size_t offset_of(const void* pointer) const noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(mapping_.data());
  }

  void add_gap(std::size_t offset, std::size_t size) {
    gaps_[offset] = size;
    gaps_by_size_.emplace(size, offset);
  }

  std::size_t remove_gap(Sizes::iterator gap) {
    const auto [offset, size] = *gap;
    gaps_by_size_.erase({size, offset});
    gaps_.erase(gap);
    return size;
  }

  SharedFile file_;
  SharedFile::Address address_;
  Mapping mapping_;
  std::size_t size_;
  std::size_t freed_ = 0;
  Sizes blocks_;
  Sizes gaps_;
  std::set<std::pair<std::size_t, std::size_t>> gaps_by_size_;
};

Immortal<std::list<Arena>> arenas;

struct ForeignArena {
  Mapping mapping;
  std::size_t size = 0;  // stays 0 if it cannot be mapped
};

Immortal<std::map<std::uint64_t, ForeignArena>> foreign_arenas;  // by inode

/// The kernel would map more, and kill the process that touched it.
bool could_fit_in_memory(std::size_t size) noexcept {
  struct sysinfo host {};
  return sysinfo(&host) == 0 && size / host.mem_unit <= host.totalram;
}

}  // namespace

void* allocate_shared(std::size_t size) noexcept try {
  if (size < least_shared_size || (size > least_arena_size && !could_fit_in_memory(size))) return nullptr;
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  size = (size + page - 1) / page * page;
  std::size_t total = 0;
  for (Arena& arena : *arenas) {
    if (void* block = arena.allocate(size)) return block;
    total += arena.size();
  }
  return arenas->emplace_back(std::max({size, total, least_arena_size})).allocate(size);
} catch (const std::exception&) {
  return nullptr;
}

bool free_shared(void* block) {
  return std::ranges::any_of(*arenas, [&](Arena& arena) { return arena.free(block); });
}

std::optional<HeapPlace> locate_shared(Bytes bytes) noexcept {
  for (const Arena& arena : *arenas) {
    if (const auto place = arena.locate(bytes)) return place;
  }
  return std::nullopt;
}

std::byte* map_shared(const HeapPlace& place, std::size_t size) try {
  if (place.arena_size == 0) return nullptr;
  const auto [found, is_new] = foreign_arenas->try_emplace(place.arena.inode);
  ForeignArena& arena = found->second;
  if (is_new) arena = {SharedFile(place.arena).map(0, place.arena_size), place.arena_size};
  const bool within = place.offset < arena.size && size <= arena.size - place.offset;
  return within ? arena.mapping.data() + place.offset : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace weft::host
