#pragma once

#include <cstddef>

#include <weft/datatype/constructors.hpp>
#include <weft/datatype/datatype.hpp>
#include <weft/datatype/layout.hpp>

namespace weft::datatype {

[[noreturn, gnu::cold]] void throw_overflow();

// Arithmetic on sizes and displacements, which throws if the result does not fit.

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

/// Joins arrays of other type maps into one. Every constructor comes down to this.
class Builder {
 public:
  /// Appends `count` instances, `stride` bytes apart. Leaves the signature alone.
  Builder& add(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::ptrdiff_t count);
  /// Appends blocks of one type, to the signature too. The arguments are those of indexed().
  Builder& add_blocks(const Datatype& type, Numbers lengths, Numbers displacements, std::ptrdiff_t unit);
  Builder& add_member(const Datatype& type, std::ptrdiff_t displacement, std::ptrdiff_t count) {
    return add_blocks(type, {&count, 1}, {&displacement, 1}, 1);
  }

  /// Leaves the builder spent.
  TypeMap finish();

 private:
  /// Accounts for `count` instances whose origins lie from `lowest` to `highest`.
  void enclose(const TypeMap& element, std::ptrdiff_t lowest, std::ptrdiff_t highest, std::ptrdiff_t count);

  TypeMap map_;
  LayoutCompiler compiler_;
};

}  // namespace weft::datatype
