#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <utility>

#include <weft/framework/bytes.hpp>

namespace weft {

/// Memory for payloads that have to wait. It keeps a bounded stock of freed blocks, because malloc would hand them
/// back to the kernel between two bursts and fault them in again.
class BlockCache {
 public:
  /// Owns one block, or none.
  class Block {
   public:
    Block() = default;
    Block(BlockCache& cache, std::size_t size) : cache_(&cache), bytes_(cache.take(size), size) {}
    Block(Block&& other) noexcept : cache_(std::exchange(other.cache_, nullptr)), bytes_(other.bytes_) {}
    Block& operator=(Block other) noexcept {
      std::swap(cache_, other.cache_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Block() {
      if (cache_ != nullptr) cache_->give(bytes_);
    }

    WritableBytes bytes() const noexcept { return bytes_; }

   private:
    BlockCache* cache_ = nullptr;
    WritableBytes bytes_;
  };

  BlockCache() = default;
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;
  ~BlockCache() {
    for (Spare* spare : stock_) {
      while (spare != nullptr) ::operator delete(std::exchange(spare, spare->next));
    }
  }

  /// The bytes of all live blocks.
  std::size_t in_use() const noexcept { return in_use_; }

 private:
  struct Spare {
    Spare* next;
  };

  static constexpr std::size_t stock_limit = 16_MiB;

  static unsigned order_of(std::size_t size) noexcept { return std::bit_width(std::max<std::size_t>(size, 64) - 1); }

  std::byte* take(std::size_t size) {
    const unsigned order = order_of(size);
    const std::size_t capacity = std::size_t{1} << order;
    void* block = stock_[order];
    if (block == nullptr) {
      block = ::operator new(capacity);
    } else {
      stock_[order] = stock_[order]->next;
      stocked_ -= capacity;
    }
    in_use_ += capacity;
    return static_cast<std::byte*>(block);
  }

  void give(WritableBytes block) noexcept {
    const unsigned order = order_of(block.size());
    const std::size_t capacity = std::size_t{1} << order;
    in_use_ -= capacity;
    if (stocked_ + capacity > stock_limit) return ::operator delete(block.data());
    stock_[order] = new (block.data()) Spare{stock_[order]};
    stocked_ += capacity;
  }

  std::array<Spare*, 64> stock_{};
  std::size_t stocked_ = 0;
  std::size_t in_use_ = 0;
};

}  // namespace weft
