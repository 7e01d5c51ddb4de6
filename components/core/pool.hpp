#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace weft {

/// Recycles the memory of objects that come and go with messages. It grows in slabs, and never shrinks.
template <class T>
class Pool {
 public:
  template <class... Args>
  T& make(Args&&... args) {
    if (spare_ == nullptr) [[unlikely]] {
      grow();
    }
    Cell* cell = std::exchange(spare_, spare_->next);
    return *new (cell) T(std::forward<Args>(args)...);
  }

  void recycle(T& object) noexcept {
    object.~T();
    spare_ = new (&object) Cell(spare_);
  }

 private:
  static constexpr std::size_t slab_size = 64;

  union Cell {
    explicit Cell(Cell* following = nullptr) : next(following) {}
    Cell* next;
    alignas(T) std::byte storage[sizeof(T)];
  };

  [[gnu::noinline]] void grow() {
    Cell* slab = slabs_.emplace_back(std::make_unique<Cell[]>(slab_size)).get();
    for (std::size_t i = 1; i < slab_size; ++i) slab[i - 1].next = &slab[i];
    spare_ = slab;
  }

  Cell* spare_ = nullptr;
  std::vector<std::unique_ptr<Cell[]>> slabs_;
};

}  // namespace weft
