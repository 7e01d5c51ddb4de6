#pragma once

#include <cstddef>

#include <weft/datatype/datatype.hpp>
#include <weft/datatype/layout.hpp>

namespace weft::datatype {

/// Arithmetic on sizes and displacements, which throws if the result does not fit.
std::ptrdiff_t checked_sum(std::ptrdiff_t a, std::ptrdiff_t b);
std::ptrdiff_t checked_difference(std::ptrdiff_t a, std::ptrdiff_t b);
std::ptrdiff_t checked_product(std::ptrdiff_t a, std::ptrdiff_t b);

/// Joins arrays of other type maps into one. Every constructor comes down to this.
class Builder {
 public:
  /// Appends `count` instances, `stride` bytes apart. Leaves the signature alone.
  Builder& add(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::ptrdiff_t count);
  /// Appends a block of a struct, to the signature too.
  Builder& add_member(const Datatype& type, std::ptrdiff_t displacement, std::ptrdiff_t count);

  /// Leaves the builder spent.
  TypeMap finish();

 private:
  TypeMap map_;
  LayoutCompiler compiler_;
};

}  // namespace weft::datatype
