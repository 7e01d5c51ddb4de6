#include <algorithm>
#include <map>
#include <tuple>

#include <weft/core/mpi_error.hpp>
#include <weft/core/ranks.hpp>
#include <weft/datatype/builder.hpp>
#include <weft/datatype/constructors.hpp>
#include <weft/datatype/recipe.hpp>

namespace weft::datatype {
namespace {

/// Gives its signature to a map that is made of `old` alone.
TypeMap made_of(const Datatype& old, TypeMap map) {
  if (map.shape.size != 0) map.signature.push_back({&old, map.shape.size / old.map().shape.size});
  return map;
}

/// Evenly spaced instances of a map, without a signature.
TypeMap repeat(const TypeMap& element, std::ptrdiff_t stride, std::ptrdiff_t count) {
  if (count == 1 && element.shape.size != 0) return {element.shape, element.placement, {}, element.basis};
  return Builder().add(element, 0, stride, count).finish();
}

TypeMap with_bounds(TypeMap map, std::ptrdiff_t lower_bound, std::ptrdiff_t extent) {
  map.shape.lower_marker = lower_bound;
  map.shape.upper_marker = checked_sum(lower_bound, extent);
  return map;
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

TypeMap slice_array(Slices& slices, Order order, const Datatype& old) {
  if (slices.empty()) throw MpiError(ErrorClass::dims, "an array needs at least one dimension");
  if (order == Order::c) std::reverse(slices.begin(), slices.end());  // the fastest dimension first
  TypeMap inner = repeat(old.map(), 0, 1);
  std::ptrdiff_t step = old.extent();
  for (const Slice& slice : slices) {
    const std::ptrdiff_t next_step = checked_product(slice.size, step);  // which bounds the products below
    Builder builder;
    if (slice.blocks != 0) {
      const TypeMap block = repeat(inner, step, slice.length);
      builder.add(block, slice.start * step, slice.period * step, slice.blocks);
    }
    if (slice.remainder != 0) builder.add(inner, (slice.size - slice.remainder) * step, step, slice.remainder);
    inner = builder.finish();
    step = next_step;
  }
  return made_of(old, with_bounds(std::move(inner), 0, step));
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

TypeMap contiguous(std::ptrdiff_t count, const Datatype& old) { return Builder().add_member(old, 0, count).finish(); }

TypeMap vector(std::ptrdiff_t count, std::ptrdiff_t length, std::ptrdiff_t stride, std::ptrdiff_t unit,
               const Datatype& old) {
  const std::ptrdiff_t step = count > 1 ? checked_product(stride, unit) : 0;
  return made_of(old, repeat(repeat(old.map(), old.extent(), length), step, count));
}

TypeMap indexed(Numbers lengths, Numbers displacements, std::ptrdiff_t unit, const Datatype& old) {
  return Builder().add_blocks(old, lengths, displacements, unit).finish();
}

TypeMap structure(Numbers lengths, Numbers displacements, std::span<Datatype* const> types) {
  Builder builder;
  for (std::size_t i = 0; i < types.size(); ++i) builder.add_member(*types[i], displacements[i], lengths[i]);
  return builder.finish();
}

TypeMap resized(const Datatype& old, std::ptrdiff_t lower_bound, std::ptrdiff_t extent) {
  return with_bounds(made_of(old, repeat(old.map(), 0, 1)), lower_bound, extent);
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
    if (predefined(candidate).map().shape.size == size) return predefined(candidate);
  }
  throw MpiError(ErrorClass::arg, "no Fortran type of that class has {} bytes", size);
}

Datatype& fortran_kind(TypeClass type_class, int precision, int range) {
  const Datatype& same = predefined(select_kind(type_class, precision, range));
  Ref<Datatype>& type = (*fortran_kinds)[{type_class, precision, range}];
  if (type == nullptr) {
    const Combiner floating = type_class == TypeClass::real ? Combiner::f90_real : Combiner::f90_complex;
    type = type_class == TypeClass::integer ? same.copy({Combiner::f90_integer, {range}})
                                            : same.copy({floating, {precision, range}});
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
