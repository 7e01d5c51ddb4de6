// The arrays that describe a datatype, read where the caller has them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>

#include <weft/framework/bytes.hpp>

namespace weft::datatype {

/// A view of signed integers of 32 or 64 bits.
class Numbers {
 public:
  template <class Range>
  Numbers(const Range& range) noexcept requires requires {
    std::span(range);
  } : Numbers(std::data(range), std::size(range)) {
  }
  template <class Integer>
  Numbers(const Integer* first, std::size_t size) noexcept
      : first_(reinterpret_cast<const std::byte*>(first)), size_(size), wide_(sizeof(Integer) == sizeof(std::int64_t)) {
    static_assert(sizeof(Integer) == sizeof(std::int32_t) || sizeof(Integer) == sizeof(std::int64_t));
  }

  std::size_t size() const noexcept { return size_; }
  Bytes bytes() const noexcept { return {first_, size() * (wide_ != 0 ? sizeof(std::int64_t) : sizeof(std::int32_t))}; }

  /// Calls `loop` with a function from an index to its number, so that the width is tested outside the loop.
  template <class Loop>
  [[gnu::always_inline]] auto with_reader(Loop loop) const {
    return wide_ != 0 ? loop(Reader<std::int64_t>{first_}) : loop(Reader<std::int32_t>{first_});
  }

  std::ptrdiff_t operator[](std::size_t index) const noexcept {
    return with_reader([index](auto read) { return read(index); });
  }

  /// The index of the first number that passes the test, or else size().
  template <class Test>
  std::size_t find(Test test) const {
    return with_reader([&](auto read) {
      std::size_t index = 0;
      while (index < size() && !test(read(index))) ++index;
      return index;
    });
  }

  /// The least and the greatest. There must be one.
  std::pair<std::ptrdiff_t, std::ptrdiff_t> bounds() const noexcept {
    return with_reader([count = size()](auto read) {
      std::ptrdiff_t least = read(0);
      std::ptrdiff_t greatest = least;
#pragma GCC unroll 4
      for (std::size_t i = 1; i < count; ++i) {
        least = std::min(least, read(i));
        greatest = std::max(greatest, read(i));
      }
      return std::pair(least, greatest);
    });
  }

  Numbers first(std::size_t size) const noexcept {
    Numbers part = *this;
    part.size_ = size;
    return part;
  }

 private:
  template <class Integer>
  struct Reader {
    const std::byte* first;
    std::ptrdiff_t operator()(std::size_t index) const noexcept {
      return load<Integer>(first + index * sizeof(Integer));
    }
  };

  const std::byte* first_;
  std::size_t size_ : 63;  // so that it all goes in two registers
  std::size_t wide_ : 1;
};

/// The blocks of an indexed type.
struct IndexList {
  Numbers lengths;  // one for each displacement, or one for all
  Numbers displacements;
  std::ptrdiff_t unit;  // of the displacements, in bytes

  bool uniform() const noexcept { return lengths.size() == 1; }

  /// Calls `visit(displacement, length)` for each block.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    displacements.with_reader([&](auto displacement) {
      const auto loop = [&, count = displacements.size()](auto length) {
        for (std::size_t i = 0; i < count; ++i) visit(displacement(i), length(i));
      };
      uniform() ? loop([length = lengths[0]](std::size_t) { return length; }) : lengths.with_reader(loop);
    });
  }
};

}  // namespace weft::datatype
