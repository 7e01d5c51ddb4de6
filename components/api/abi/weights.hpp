#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <weft/api/abi/arguments.hpp>

namespace weft::api {

/// None for MPI_UNWEIGHTED.
template <class Int>
std::optional<std::span<Int>> to_weights(Int* weights, std::int64_t count, const char* name) {
  if (weights == MPI_UNWEIGHTED) return std::nullopt;
  if (weights == MPI_WEIGHTS_EMPTY && count > 0) {
    throw MpiError(ErrorClass::arg, "{} is MPI_WEIGHTS_EMPTY, but there are {} edges", name, count);
  }
  return array(weights, count, name);
}

}  // namespace weft::api
