// Arithmetic on sizes and displacements, which throws if the result does not fit.
#pragma once

#include <cstddef>

namespace weft::datatype {

[[noreturn, gnu::cold]] void throw_overflow();

inline std::ptrdiff_t checked_sum(std::ptrdiff_t a, std::ptrdiff_t b) {
  if (__builtin_add_overflow(a, b, &a)) throw_overflow();
  return a;
}

inline std::ptrdiff_t checked_difference(std::ptrdiff_t a, std::ptrdiff_t b) {
  if (__builtin_sub_overflow(a, b, &a)) throw_overflow();
  return a;
}

inline std::ptrdiff_t checked_product(std::ptrdiff_t a, std::ptrdiff_t b) {
  if (__builtin_mul_overflow(a, b, &a)) throw_overflow();
  return a;
}

}  // namespace weft::datatype
