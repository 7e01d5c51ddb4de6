// Buffers, and the parts that collectives cut them into.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <weft/datatype/buffer.hpp>

namespace weft::collective {

using datatype::Buffer;

/// The data of a message that is only a signal.
inline Buffer nothing() noexcept { return Buffer::of_bytes(nullptr, 0); }

/// `count` elements of the same type, starting `offset` elements into `buffer`.
inline Buffer slice(const Buffer& buffer, std::size_t offset, std::size_t count) noexcept {
  const std::size_t distance = offset * static_cast<std::size_t>(buffer.type->extent());
  return {datatype::displace(buffer.base, static_cast<std::ptrdiff_t>(distance)), count, buffer.type};
}

/// How many elements fit in `size` packed bytes, but at least one.
inline std::size_t count_fitting(std::size_t size, const datatype::Datatype& type) noexcept {
  return std::max<std::size_t>(size / std::max<std::size_t>(type.size(), 1), 1);
}

/// One of `shares` slices that are as even as can be.
inline Buffer share(const Buffer& whole, std::size_t index, std::size_t shares) noexcept {
  const std::size_t least = whole.count / shares;
  const std::size_t longer = whole.count % shares;
  return slice(whole, index * least + std::min(index, longer), least + (index < longer ? 1 : 0));
}

/// As much of a slice() as lies within `buffer`.
inline Buffer clipped_slice(const Buffer& buffer, std::size_t offset, std::size_t count) noexcept {
  const std::size_t begin = std::min(offset, buffer.count);
  return slice(buffer, begin, std::min(count, buffer.count - begin));
}

/// Copies a rank's block to itself, unless it is in place. Returns whether all of it fitted.
[[nodiscard]] bool copy_block(const Buffer& from, const Buffer& to) noexcept;

/// One side of a call: a single buffer, or one for each rank or neighbour.
class Blocks {
 public:
  /// For a side that does not count on this rank, and is never looked at.
  Blocks() = default;
  /// A single buffer, or the first of equal blocks that follow one another.
  Blocks(const Buffer& first) noexcept : first_(first) {}
  /// The list need not outlive the call that is given it, even a nonblocking one.
  explicit Blocks(std::span<const Buffer> listed) noexcept
      : first_(listed.empty() ? Buffer{} : listed.front()), listed_(listed.data()) {}

  const Buffer& first() const noexcept { return first_; }
  Buffer operator[](std::size_t index) const noexcept {
    return listed_ != nullptr ? listed_[index] : slice(first_, index * first_.count, first_.count);
  }

  /// The packed size of the first `blocks` together.
  std::size_t total_size(std::size_t blocks) const noexcept {
    if (listed_ == nullptr) return blocks * first_.size();
    std::size_t size = 0;
    for (const Buffer& block : std::span(listed_, blocks)) size += block.size();
    return size;
  }

  /// The first `blocks` as one buffer, given that they are of one type and follow one another.
  Buffer joined(std::size_t blocks) const noexcept {
    if (listed_ == nullptr) return slice(first_, 0, blocks * first_.count);
    Buffer whole = slice(first_, 0, 0);
    for (const Buffer& block : std::span(listed_, blocks)) whole.count += block.count;
    return whole;
  }

 private:
  Buffer first_{};
  const Buffer* listed_ = nullptr;
};

}  // namespace weft::collective
