#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <weft/datatype/buffer.hpp>

namespace weft::collective {

/// Working memory for one call at a time. It is kept for the next call, so a steady state allocates nothing.
class Scratch {
 public:
  /// Room for as many elements as `model` has, laid out alike. Valid until clear().
  datatype::Buffer like(const datatype::Buffer& model);
  datatype::Buffer bytes(std::size_t size) { return datatype::Buffer::of_bytes(take(size), size); }
  /// Takes everything back, and frees what is too large to keep.
  void clear() noexcept;

 private:
  struct Piece {
    std::unique_ptr<std::byte[]> memory;
    std::size_t size = 0;
  };

  std::byte* take(std::size_t size);

  std::vector<Piece> pieces_;
  std::size_t taken_ = 0;
};

}  // namespace weft::collective
