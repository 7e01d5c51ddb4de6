#include <algorithm>
#include <limits>

#include <weft/core/mpi_error.hpp>
#include <weft/datatype/builder.hpp>
#include <weft/datatype/datatype.hpp>

namespace weft::datatype {
namespace {

void refuse_if(bool overflowed) {
  if (overflowed) throw MpiError(ErrorClass::value_too_large, "the datatype's size or bounds do not fit in 63 bits");
}

}  // namespace

std::ptrdiff_t checked_sum(std::ptrdiff_t a, std::ptrdiff_t b) {
  refuse_if(__builtin_add_overflow(a, b, &a));
  return a;
}

std::ptrdiff_t checked_difference(std::ptrdiff_t a, std::ptrdiff_t b) {
  refuse_if(__builtin_sub_overflow(a, b, &a));
  return a;
}

std::ptrdiff_t checked_product(std::ptrdiff_t a, std::ptrdiff_t b) {
  refuse_if(__builtin_mul_overflow(a, b, &a));
  return a;
}

std::ptrdiff_t Shape::lower_bound() const noexcept {
  if (lower_marker) return *lower_marker;
  return upper_marker ? std::min(data_begin, *upper_marker) : data_begin;
}

std::ptrdiff_t Shape::extent() const {
  if (upper_marker) return checked_difference(*upper_marker, lower_bound());
  const std::ptrdiff_t span = checked_difference(data_end, lower_bound());
  return checked_sum(span, (alignment - span % alignment) % alignment);
}

Builder& Builder::add(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride,
                      std::ptrdiff_t count) {
  if (count == 0) return *this;
  const Shape& part = element.shape;
  Shape& whole = map_.shape;
  const std::ptrdiff_t last = checked_sum(displacement, checked_product(count - 1, stride));
  const std::ptrdiff_t lowest = std::min(displacement, last);
  const std::ptrdiff_t highest = std::max(displacement, last);

  if (part.lower_marker) {
    const std::ptrdiff_t marker = checked_sum(lowest, *part.lower_marker);
    whole.lower_marker = std::min(whole.lower_marker.value_or(marker), marker);
  }
  if (part.upper_marker) {
    const std::ptrdiff_t marker = checked_sum(highest, *part.upper_marker);
    whole.upper_marker = std::max(whole.upper_marker.value_or(marker), marker);
  }
  if (part.size == 0) return *this;

  const bool first = whole.size == 0;
  const std::ptrdiff_t begin = checked_sum(lowest, part.data_begin);
  const std::ptrdiff_t end = checked_sum(highest, part.data_end);
  whole.data_begin = first ? begin : std::min(whole.data_begin, begin);
  whole.data_end = first ? end : std::max(whole.data_end, end);
  checked_difference(whole.data_end, whole.data_begin);
  whole.size = checked_sum(whole.size, checked_product(count, part.size));
  whole.external_size += count * part.external_size;  // neither of these exceeds the size
  whole.elements += count * part.elements;
  whole.alignment = std::max(whole.alignment, part.alignment);
  map_.basis = first || map_.basis == element.basis ? element.basis : std::nullopt;
  compiler_.add(element.placement, displacement, stride, static_cast<std::size_t>(count));
  return *this;
}

Builder& Builder::add_member(const Datatype& type, std::ptrdiff_t displacement, std::ptrdiff_t count) {
  add(type.map(), displacement, type.extent(), count);
  if (count == 0 || type.size() == 0) return *this;
  if (map_.signature.empty() || map_.signature.back().type != &type) map_.signature.push_back({&type, 0});
  map_.signature.back().count += count;
  return *this;
}

TypeMap Builder::finish() {
  map_.placement = std::move(compiler_).finish();
  return std::move(map_);
}

constinit Immortal<Registry<Object<Datatype>>> Datatype::registry;

Datatype::Datatype(std::shared_ptr<const TypeMap> map, std::shared_ptr<const Recipe> recipe)
    : size_(static_cast<std::size_t>(map->shape.size)),
      true_lower_bound_(map->shape.data_begin),
      extent_(map->shape.extent()),
      map_(std::move(map)),
      recipe_(std::move(recipe)) {
  checked_sum(lower_bound(), extent_);
  for (const auto& type : recipe_->types) depth_ = std::max(depth_, type->depth_ + 1);
  if (depth_ > max_depth) {
    throw MpiError(ErrorClass::type, "the datatype is nested more than {} deep, which is the limit", max_depth);
  }
  if (size_ == 0 || map_->placement.layout->run_count() == 1) {
    const bool gapless = size_ == 0 || extent_ == map_->shape.size;
    contiguous_count_ = gapless ? std::numeric_limits<std::size_t>::max() : 1;
  }
}

bool Datatype::permanent() const noexcept {
  const Combiner combiner = recipe_->combiner;
  return combiner == Combiner::named || combiner == Combiner::f90_real || combiner == Combiner::f90_complex ||
         combiner == Combiner::f90_integer;
}

Ref<Datatype> Datatype::copy(Recipe recipe) const {
  auto result = make_ref<Datatype>(map_, std::make_shared<const Recipe>(std::move(recipe)));
  result->committed_ = committed_;
  return result;
}

Ref<Datatype> Datatype::copy() const {
  auto result = make_ref<Datatype>(map_, recipe_);
  result->committed_ = committed_;
  return result;
}

}  // namespace weft::datatype
