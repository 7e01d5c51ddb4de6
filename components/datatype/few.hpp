#pragma once

#include <cstddef>

#include <boost/container/small_vector.hpp>

namespace weft::datatype {

/// A vector that allocates only beyond its usual size. Some programs make a type for every message.
template <class T, std::size_t usual>
using Few = boost::container::small_vector<T, usual>;

/// Adds `count` elements for the caller to fill in, and gives the first.
template <class List>
[[gnu::always_inline]] inline auto* extend(List& list, std::size_t count) {
  const std::size_t size = list.size();
  list.resize(size + count, boost::container::default_init);
  return list.data() + size;
}

}  // namespace weft::datatype
