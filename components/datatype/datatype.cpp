#include <algorithm>
#include <limits>

#include <weft/core/mpi_error.hpp>
#include <weft/datatype/checked.hpp>
#include <weft/datatype/description.hpp>

namespace weft::datatype {

void throw_overflow() {
  throw MpiError(ErrorClass::value_too_large, "the datatype's size or bounds do not fit in 63 bits");
}

constinit Immortal<Registry<Object<Datatype>>> Datatype::registry;

Datatype::Datatype(Ref<const Description> description) : description_(std::move(description)) {
  const Shape& shape = description_->map.shape;
  size_ = static_cast<std::size_t>(shape.size);
  true_lower_bound_ = shape.data_begin;
  true_extent_ = shape.data_end - shape.data_begin;
  lower_bound_ = shape.lower_bound();
  extent_ = shape.extent();
  basis_ = shape.basis;
  checked_sum(lower_bound_, extent_);
  for (const auto& type : description_->recipe.types) depth_ = std::max(depth_, type->depth_ + 1);
  if (depth_ > max_depth) {
    throw MpiError(ErrorClass::type, "the datatype is nested more than {} deep, which is the limit", max_depth);
  }
  if (size_ == 0 || description_->map.placement.layout->run_count() == 1) {
    const bool gapless = size_ == 0 || extent_ == shape.size;
    contiguous_count_ = gapless ? std::numeric_limits<std::size_t>::max() : 1;
  }
}

Datatype::~Datatype() = default;

Ref<Datatype> Datatype::copy() const {
  auto result = make_ref<Datatype>(description_);
  result->committed_ = committed_;
  return result;
}

}  // namespace weft::datatype
