#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::btl::fabric {

/// Exposed memory as its owner's library addresses it. A Key starts with this, and goes on with the library's own key.
struct Region {
  std::uint64_t address;
  std::uint64_t size;

  /// Hardware punishes an access out of bounds by breaking the connection, and software may not notice it at all.
  bool contains(std::size_t offset, std::size_t length) const noexcept {
    return offset <= size && length <= size - offset;
  }
};

}  // namespace weft::btl::fabric
