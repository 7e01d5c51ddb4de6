#include <algorithm>
#include <limits>

#include <weft/core/mpi_error.hpp>
#include <weft/datatype/builder.hpp>
#include <weft/datatype/recipe.hpp>

namespace weft::datatype {

void throw_overflow() {
  throw MpiError(ErrorClass::value_too_large, "the datatype's size or bounds do not fit in 63 bits");
}

std::ptrdiff_t Shape::extent() const {
  if (upper_marker) return checked_difference(*upper_marker, lower_bound());
  const std::ptrdiff_t span = checked_difference(data_end, lower_bound());
  return checked_sum(span, (alignment - (span & (alignment - 1))) & (alignment - 1));
}

Builder& Builder::add(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride,
                      std::ptrdiff_t count) {
  if (count == 0) return *this;
  const std::ptrdiff_t last = checked_sum(displacement, checked_product(count - 1, stride));
  enclose(element, std::min(displacement, last), std::max(displacement, last), count);
  compiler_.add(element.placement, displacement, stride, static_cast<std::size_t>(count));
  return *this;
}

Builder& Builder::add_blocks(const Datatype& type, Numbers lengths, Numbers displacements, std::ptrdiff_t unit) {
  const auto length_of = [&](std::size_t block) { return lengths[lengths.size() == 1 ? 0 : block]; };
  std::ptrdiff_t lowest = std::numeric_limits<std::ptrdiff_t>::max();
  std::ptrdiff_t highest = std::numeric_limits<std::ptrdiff_t>::min();
  std::ptrdiff_t count = 0;
  for (std::size_t i = 0; i < displacements.size(); ++i) {
    const std::ptrdiff_t first = checked_product(displacements[i], unit);
    if (length_of(i) == 0) continue;
    const std::ptrdiff_t last = checked_sum(first, checked_product(length_of(i) - 1, type.extent()));
    lowest = std::min(lowest, std::min(first, last));
    highest = std::max(highest, std::max(first, last));
    if (type.size() != 0) count = checked_sum(count, length_of(i));
  }
  if (lowest <= highest) enclose(type.map(), lowest, highest, count);
  if (count == 0) return *this;

  compiler_.reserve(displacements.size());
  for (std::size_t i = 0; i < displacements.size(); ++i) {
    compiler_.add(type.map().placement, displacements[i] * unit, type.extent(), static_cast<std::size_t>(length_of(i)));
  }
  if (map_.signature.empty() || map_.signature.back().type != &type) map_.signature.push_back({&type, 0});
  map_.signature.back().count += count;
  return *this;
}

void Builder::enclose(const TypeMap& element, std::ptrdiff_t lowest, std::ptrdiff_t highest, std::ptrdiff_t count) {
  const Shape& part = element.shape;
  Shape& whole = map_.shape;
  if (part.lower_marker) {
    const std::ptrdiff_t marker = checked_sum(lowest, *part.lower_marker);
    whole.lower_marker = std::min(whole.lower_marker.value_or(marker), marker);
  }
  if (part.upper_marker) {
    const std::ptrdiff_t marker = checked_sum(highest, *part.upper_marker);
    whole.upper_marker = std::max(whole.upper_marker.value_or(marker), marker);
  }
  if (part.size == 0) return;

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
