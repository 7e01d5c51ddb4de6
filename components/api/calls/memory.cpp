#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include <weft/api/calls/memory.hpp>
#include <weft/host/shared_heap.hpp>

namespace weft::api {
namespace {

std::size_t alignment_for(const Info* hints) {
  constexpr std::size_t cache_line = 64;
  const auto text = hints != nullptr ? hints->get("mpi_minimum_memory_alignment") : std::nullopt;
  if (!text) return cache_line;
  std::size_t alignment = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, alignment).ptr != end || !std::has_single_bit(alignment)) {
    throw MpiError(ErrorClass::info_value, "mpi_minimum_memory_alignment is '{}', not a power of two", *text);
  }
  return std::max(alignment, cache_line);
}

/// What MPI_Alloc_mem has given. The block of each magnitude that was freed last is kept for the next call.
class Allocations {
 public:
  void* allocate(std::size_t size, std::size_t alignment) {
    Block** const spare = spare_for(size);
    if (spare != nullptr && *spare != nullptr && (*spare)->size >= size && (*spare)->alignment >= alignment) {
      (*spare)->in_use = true;
      return std::exchange(*spare, nullptr)->base;
    }
    void* base = alignment <= 4_KiB ? host::allocate_shared(size) : nullptr;
    if (base == nullptr && posix_memalign(&base, alignment, std::max<std::size_t>(size, 1)) != 0) {
      throw MpiError(ErrorClass::no_mem, "{} bytes cannot be had", size);
    }
    blocks_[base] = {base, size, alignment};
    return base;
  }

  void free(void* base) {
    const auto found = blocks_.find(base);
    if (found == blocks_.end() || !std::exchange(found->second.in_use, false)) {
      throw MpiError(ErrorClass::base, "base is {}, which MPI_Alloc_mem did not give, or which has been freed", base);
    }
    Block* block = &found->second;
    if (Block** const spare = spare_for(block->size)) std::swap(block, *spare);
    if (block == nullptr) return;
    void* const unwanted = block->base;
    blocks_.erase(unwanted);
    if (!host::free_shared(unwanted)) std::free(unwanted);
  }

 private:
  struct Block {
    void* base;
    std::size_t size;
    std::size_t alignment;
    bool in_use = true;
  };

  Block** spare_for(std::size_t size) noexcept {
    const std::size_t magnitude = std::bit_width(size);
    return magnitude < spares_.size() ? &spares_[magnitude] : nullptr;
  }

  std::unordered_map<void*, Block> blocks_;
  std::array<Block*, std::bit_width(8_MiB)> spares_{};  // for anything smaller
};

Immortal<Allocations> allocations;

}  // namespace

void* allocate_memory(std::size_t size, const Info* hints) { return allocations->allocate(size, alignment_for(hints)); }

void free_memory(void* base) {
  if (base != nullptr) allocations->free(base);
}

}  // namespace weft::api
