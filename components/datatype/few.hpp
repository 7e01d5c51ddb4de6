#pragma once

#include <cstddef>

#include <boost/container/small_vector.hpp>

namespace weft::datatype {

/// A vector that allocates only beyond its usual size. Some programs make a type for every message.
template <class T, std::size_t usual>
using Few = boost::container::small_vector<T, usual>;

}  // namespace weft::datatype
