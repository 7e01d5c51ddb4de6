#include <algorithm>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include <weft/core/mpi_error.hpp>
#include <weft/core/ranks.hpp>
#include <weft/datatype/constructors.hpp>
#include <weft/datatype/description.hpp>

namespace weft::datatype {
namespace {

/// Gives its signature to a map that is made of `old` alone.
void sign(TypeMap& map, const Datatype& old) {
  if (map.shape.size != 0 && !map.shape.basis) map.signature.push_back({&old, map.shape.size / map_of(old).shape.size});
}

/// Evenly spaced instances of a map, without a signature.
TypeMap repeat(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::ptrdiff_t count) {
  TypeMap map;
  map.shape.enclose_array(element.shape, displacement, stride, count);
  map.placement = place_array(element.placement, displacement, stride, static_cast<std::size_t>(count));
  return map;
}

/// Evenly spaced blocks of `length` elements that are `step` apart, without a signature.
TypeMap repeat_blocks(const TypeMap& element, std::ptrdiff_t step, std::ptrdiff_t length, std::ptrdiff_t displacement,
                      std::ptrdiff_t stride, std::ptrdiff_t count) {
  if (count == 1) return repeat(element, displacement, step, length);
  if (count == 0 || length == 1) return repeat(element, displacement, stride, count);
  return repeat(repeat(element, 0, step, length), displacement, stride, count);
}

/// Joins arrays of several maps into one, without a signature.
class Builder {
 public:
  explicit Builder(TypeMap& empty) noexcept : map_(empty) {}

  void add(const TypeMap& element, std::ptrdiff_t displacement, std::ptrdiff_t stride, std::ptrdiff_t count) {
    map_.shape.enclose_array(element.shape, displacement, stride, count);
    compiler_.add(element.placement, displacement, stride, static_cast<std::size_t>(count));
  }
  void finish() { map_.placement = std::move(compiler_).finish(); }

 private:
  TypeMap& map_;
  LayoutCompiler compiler_;
};

void set_bounds(Shape& shape, std::ptrdiff_t lower_bound, std::ptrdiff_t extent) {
  shape.lower_marker = lower_bound;
  shape.upper_marker = checked_sum(lower_bound, extent);
}

/// Where the origins of an index list's elements lie, and how many have data.
struct Reach {
  std::ptrdiff_t lowest = std::numeric_limits<std::ptrdiff_t>::max();
  std::ptrdiff_t highest = std::numeric_limits<std::ptrdiff_t>::min();
  std::ptrdiff_t count = 0;
};

[[gnu::flatten]] Reach reach_of(const IndexList& blocks, const Datatype& element) {
  Reach reach;
  const std::ptrdiff_t extent = element.extent();
  const bool has_data = element.size() != 0;
  const auto take_in = [&, unit = blocks.unit](std::ptrdiff_t displacement, std::ptrdiff_t length) {
    const std::ptrdiff_t first = checked_product(displacement, unit);
    if (length == 0) return;
    const std::ptrdiff_t last = checked_sum(first, checked_product(length - 1, extent));
    reach.lowest = std::min(reach.lowest, extent < 0 ? last : first);
    reach.highest = std::max(reach.highest, extent < 0 ? first : last);
  };
  if (blocks.uniform() && blocks.displacements.size() != 0) {
    const auto [least, greatest] = blocks.displacements.bounds();
    take_in(least, blocks.lengths[0]);
    take_in(greatest, blocks.lengths[0]);
    if (has_data) reach.count = checked_product(blocks.lengths[0], std::ssize(blocks.displacements));
  } else {
    blocks.for_each([&](std::ptrdiff_t displacement, std::ptrdiff_t length) {
      take_in(displacement, length);
      if (has_data) reach.count = checked_sum(reach.count, length);
    });
  }
  return reach;
}

/// What a process has of one dimension: equal blocks, evenly spaced, and then perhaps a shorter one. In elements.
struct Slice {
  std::ptrdiff_t size;
  std::ptrdiff_t start;
  std::ptrdiff_t length;
  std::ptrdiff_t blocks = 1;
  std::ptrdiff_t period = 0;
  std::ptrdiff_t remainder = 0;
};

using Slices = Few<Slice, 4>;

/// Without a signature. The elements are `step` apart, and the caller has checked the extent of the whole dimension.
TypeMap slice_dimension(const Slice& slice, const TypeMap& element, std::ptrdiff_t step) {
  const auto blocks = [&] {
    return repeat_blocks(element, step, slice.length, slice.start * step, slice.period * step, slice.blocks);
  };
  if (slice.remainder == 0) return blocks();
  TypeMap map;
  Builder builder(map);
  builder.add(blocks(), 0, 0, 1);
  builder.add(element, (slice.size - slice.remainder) * step, step, slice.remainder);
  builder.finish();
  return map;
}

TypeMap slice_array(Slices& slices, Order order, const Datatype& old) {
  if (slices.empty()) throw MpiError(ErrorClass::dims, "an array needs at least one dimension");
  if (order == Order::c) std::reverse(slices.begin(), slices.end());  // the fastest dimension first
  TypeMap map;
  const TypeMap* element = &map_of(old);
  std::ptrdiff_t extent = old.extent();
  for (const Slice& slice : slices) {
    const std::ptrdiff_t step = std::exchange(extent, checked_product(slice.size, extent));
    map = slice_dimension(slice, *element, step);
    element = &map;
  }
  set_bounds(map.shape, 0, extent);
  sign(map, old);
  return map;
}

Slice deal(const Dealing& dealing, std::ptrdiff_t coordinate, std::size_t dimension) {
  const auto [size, distribution, block, processes] = dealing;
  if (size < 1) throw MpiError(ErrorClass::arg, "dimension {} has size {}, which is not positive", dimension, size);
  if (distribution == Distribution::none) {
    if (processes == 1) return {size, 0, size};
    throw MpiError(ErrorClass::arg, "dimension {} is not distributed, yet has {} processes", dimension, processes);
  }
  const std::ptrdiff_t shortest = distribution == Distribution::block ? (size - 1) / processes + 1 : 1;
  const std::ptrdiff_t length = block ? *block : shortest;
  if (length < shortest) {
    throw MpiError(ErrorClass::arg, "dimension {} has blocks of {}, and needs at least {}", dimension, length,
                   shortest);
  }
  const std::ptrdiff_t whole = size / length;
  const std::ptrdiff_t mine = whole / processes + (coordinate < whole % processes ? 1 : 0);
  return {.size = size,
          .start = mine > 0 ? coordinate * length : 0,
          .length = length,
          .blocks = mine,
          .period = mine > 1 ? processes * length : 0,
          .remainder = coordinate == whole % processes ? size % length : 0};
}

constexpr struct {
  int precision;
  int range;
  Predefined real;
  Predefined complex;
} real_kinds[] = {{6, 37, Predefined::real4, Predefined::complex8},
                  {15, 307, Predefined::real8, Predefined::complex16},
                  {18, 4931, Predefined::long_double, Predefined::c_long_double_complex},
                  {33, 4931, Predefined::real16, Predefined::complex32}};

constexpr std::pair<int, Predefined> integer_kinds[] = {{2, Predefined::integer1},
                                                        {4, Predefined::integer2},
                                                        {9, Predefined::integer4},
                                                        {18, Predefined::integer8},
                                                        {38, Predefined::integer16}};

Predefined select_kind(TypeClass type_class, int precision, int range) {
  if (precision == undefined && range == undefined) throw MpiError(ErrorClass::arg, "no precision or range is given");
  if (type_class == TypeClass::integer) {
    for (const auto& [widest, type] : integer_kinds) {
      if (range <= widest) return type;
    }
    throw MpiError(ErrorClass::arg, "no Fortran integer has a range of {} digits", range);
  }
  for (const auto& kind : real_kinds) {
    if (precision <= kind.precision && range <= kind.range)
      return type_class == TypeClass::real ? kind.real : kind.complex;
  }
  throw MpiError(ErrorClass::arg, "no Fortran real has precision {} and range {}", precision, range);
}

Immortal<std::map<std::tuple<TypeClass, int, int>, Ref<Datatype>>> fortran_kinds;

}  // namespace

TypeMap duplicate(const Datatype& old) { return contiguous(1, old); }

TypeMap contiguous(std::ptrdiff_t count, const Datatype& old) { return vector(1, count, 0, 0, old); }

TypeMap vector(std::ptrdiff_t count, std::ptrdiff_t length, std::ptrdiff_t stride, std::ptrdiff_t unit,
               const Datatype& old) {
  TypeMap map =
      repeat_blocks(map_of(old), old.extent(), length, 0, count > 1 ? checked_product(stride, unit) : 0, count);
  sign(map, old);
  return map;
}

TypeMap indexed(IndexList blocks, const Datatype& old) {
  const auto differs = [&](std::ptrdiff_t length) { return length != blocks.lengths[0]; };
  if (blocks.lengths.size() > 1 && blocks.lengths.find(differs) == blocks.lengths.size()) {
    blocks.lengths = blocks.lengths.first(1);
  }
  const auto [lowest, highest, count] = reach_of(blocks, old);
  TypeMap map;
  if (lowest <= highest) map.shape.enclose(map_of(old).shape, lowest, highest, count);
  map.placement = place_blocks(map_of(old).placement, old.extent(), blocks, static_cast<std::size_t>(count));
  sign(map, old);
  return map;
}

[[gnu::flatten]] TypeMap structure(Numbers lengths, Numbers displacements, std::span<Datatype* const> types) {
  TypeMap map;
  Builder builder(map);
  for (std::size_t i = 0; i < types.size(); ++i) {
    builder.add(map_of(*types[i]), displacements[i], types[i]->extent(), lengths[i]);
  }
  builder.finish();
  if (!map.shape.basis) {
    map.signature.reserve(types.size());
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (lengths[i] != 0 && types[i]->size() != 0) map.signature.push_back({types[i], lengths[i]});
    }
  }
  return map;
}

TypeMap resized(const Datatype& old, std::ptrdiff_t lower_bound, std::ptrdiff_t extent) {
  TypeMap map = duplicate(old);
  set_bounds(map.shape, lower_bound, extent);
  return map;
}

TypeMap subarray(Numbers sizes, Numbers subsizes, Numbers starts, Order order, const Datatype& old) {
  Slices slices;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 1 || subsizes[i] < 0 || starts[i] < 0 || subsizes[i] > sizes[i] - starts[i]) {
      throw MpiError(ErrorClass::arg, "dimension {} has size {}, so {} elements from {} on are not a part of it", i,
                     sizes[i], subsizes[i], starts[i]);
    }
    slices.push_back({sizes[i], starts[i], subsizes[i]});
  }
  return slice_array(slices, order, old);
}

TypeMap darray(int processes, int rank, std::span<const Dealing> dimensions, Order order, const Datatype& old) {
  if (rank < 0 || rank >= processes) throw MpiError(ErrorClass::rank, "rank {} is not one of {}", rank, processes);
  const auto misfit = [&] { return MpiError(ErrorClass::arg, "the grid does not have {} processes", processes); };
  Slices slices;
  int later = processes;  // in the dimensions still to come; the grid is in row-major order whatever the array's
  for (const Dealing& dealing : dimensions) {
    if (dealing.processes < 1 || later % dealing.processes != 0) throw misfit();
    later /= dealing.processes;
    slices.push_back(deal(dealing, rank / later % dealing.processes, slices.size()));
  }
  if (later != 1) throw misfit();
  return slice_array(slices, order, old);
}

Datatype& match_size(TypeClass type_class, int size) {
  using P = Predefined;
  constexpr P candidates[][5] = {{P::integer1, P::integer2, P::integer4, P::integer8, P::integer16},
                                 {P::real2, P::real4, P::real8, P::real16, P::real},
                                 {P::complex4, P::complex8, P::complex16, P::complex32, P::complex},
                                 {P::logical1, P::logical2, P::logical4, P::logical8, P::logical16}};
  for (const P candidate : candidates[static_cast<std::size_t>(type_class)]) {
    if (std::cmp_equal(predefined(candidate).size(), size)) return predefined(candidate);
  }
  throw MpiError(ErrorClass::arg, "no Fortran type of that class has {} bytes", size);
}

Datatype& fortran_kind(TypeClass type_class, int precision, int range) {
  const Datatype& same = predefined(select_kind(type_class, precision, range));
  Ref<Datatype>& type = (*fortran_kinds)[{type_class, precision, range}];
  if (type == nullptr) {
    const Combiner floating = type_class == TypeClass::real ? Combiner::f90_real : Combiner::f90_complex;
    const bool integer = type_class == TypeClass::integer;
    const auto description = make_ref<Description>(duplicate(same), integer ? Combiner::f90_integer : floating);
    if (!integer) description->recipe.integers.push_back(precision);
    description->recipe.integers.push_back(range);
    type = make_ref<Datatype>(description);
    type->commit();
  }
  return *type;
}

Datatype* find_pair(const Datatype& value, const Datatype& index) noexcept {
  for (Datatype* type : predefined_types) {
    const Traits& pair = traits(static_cast<Predefined>(type->id()));
    if (pair.family == Family::pair && &predefined(pair.value) == &value && &predefined(pair.index) == &index)
      return type;
  }
  return nullptr;
}

}  // namespace weft::datatype
