#pragma once

#include <cstddef>
#include <new>

#include <weft/core/pool.hpp>
#include <weft/core/registry.hpp>

namespace weft {

/// Has `new` and `delete` take a `T` from a pool, under the engine lock. Each shared object has a pool of its own, so a
/// `T` is made and destroyed in one.
template <class T>
class Pooled {
 public:
  static void* operator new(std::size_t /*size*/) { return &pool_->make(); }
  static void operator delete(void* cell) noexcept { pool_->recycle(*new (cell) Cell); }

 private:
  struct Cell {
    alignas(T) std::byte bytes[sizeof(T)];
  };
  static inline constinit Immortal<Pool<Cell>> pool_;
};

}  // namespace weft
