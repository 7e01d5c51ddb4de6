#include <algorithm>
#include <array>
#include <type_traits>

#include <weft/datatype/constructors.hpp>
#include <weft/datatype/description.hpp>
#include <weft/datatype/predefined.hpp>

namespace weft::datatype {
namespace {

using P = Predefined;
using F = Family;
using S = Scalar;

// Sizes are those of 64-bit Linux and gfortran. MPI_CHAR counts as an integer, as it does in MPICH and Open MPI.
constexpr std::array<Traits, predefined_count> table{{
    {P::byte, "MPI_BYTE", F::byte, S::u8, 1},
    {P::packed, "MPI_PACKED", F::other, S::u8, 1},
    {P::lb, "MPI_LB", F::other, S::none, 0},
    {P::ub, "MPI_UB", F::other, S::none, 0},
    {P::aint, "MPI_AINT", F::integer, S::i64, 8},
    {P::offset, "MPI_OFFSET", F::integer, S::i64, 8},
    {P::count, "MPI_COUNT", F::integer, S::i64, 8},
    {P::char_, "MPI_CHAR", F::integer, std::is_signed_v<char> ? S::i8 : S::u8, 1},
    {P::wchar, "MPI_WCHAR", F::other, S::u32, 2},
    {P::signed_char, "MPI_SIGNED_CHAR", F::integer, S::i8, 1},
    {P::unsigned_char, "MPI_UNSIGNED_CHAR", F::integer, S::u8, 1},
    {P::short_, "MPI_SHORT", F::integer, S::i16, 2},
    {P::unsigned_short, "MPI_UNSIGNED_SHORT", F::integer, S::u16, 2},
    {P::int_, "MPI_INT", F::integer, S::i32, 4},
    {P::unsigned_, "MPI_UNSIGNED", F::integer, S::u32, 4},
    {P::long_, "MPI_LONG", F::integer, S::i64, 4},
    {P::unsigned_long, "MPI_UNSIGNED_LONG", F::integer, S::u64, 4},
    {P::long_long, "MPI_LONG_LONG_INT", F::integer, S::i64, 8},
    {P::unsigned_long_long, "MPI_UNSIGNED_LONG_LONG", F::integer, S::u64, 8},
    {P::int8, "MPI_INT8_T", F::integer, S::i8, 1},
    {P::uint8, "MPI_UINT8_T", F::integer, S::u8, 1},
    {P::int16, "MPI_INT16_T", F::integer, S::i16, 2},
    {P::uint16, "MPI_UINT16_T", F::integer, S::u16, 2},
    {P::int32, "MPI_INT32_T", F::integer, S::i32, 4},
    {P::uint32, "MPI_UINT32_T", F::integer, S::u32, 4},
    {P::int64, "MPI_INT64_T", F::integer, S::i64, 8},
    {P::uint64, "MPI_UINT64_T", F::integer, S::u64, 8},
    {P::float_, "MPI_FLOAT", F::floating, S::f32, 4},
    {P::double_, "MPI_DOUBLE", F::floating, S::f64, 8},
    {P::long_double, "MPI_LONG_DOUBLE", F::floating, S::f_long, 16},
    {P::c_bool, "MPI_C_BOOL", F::logical, S::u8, 1},
    {P::c_float_complex, "MPI_C_COMPLEX", F::complex, S::f32, 4},
    {P::c_double_complex, "MPI_C_DOUBLE_COMPLEX", F::complex, S::f64, 8},
    {P::c_long_double_complex, "MPI_C_LONG_DOUBLE_COMPLEX", F::complex, S::f_long, 16},
    {P::cxx_bool, "MPI_CXX_BOOL", F::logical, S::u8, 1},
    {P::cxx_float_complex, "MPI_CXX_FLOAT_COMPLEX", F::complex, S::f32, 4},
    {P::cxx_double_complex, "MPI_CXX_DOUBLE_COMPLEX", F::complex, S::f64, 8},
    {P::cxx_long_double_complex, "MPI_CXX_LONG_DOUBLE_COMPLEX", F::complex, S::f_long, 16},
    {P::character, "MPI_CHARACTER", F::other, S::u8, 1},
    {P::integer, "MPI_INTEGER", F::integer, S::i32, 4},
    {P::integer1, "MPI_INTEGER1", F::integer, S::i8, 1},
    {P::integer2, "MPI_INTEGER2", F::integer, S::i16, 2},
    {P::integer4, "MPI_INTEGER4", F::integer, S::i32, 4},
    {P::integer8, "MPI_INTEGER8", F::integer, S::i64, 8},
    {P::integer16, "MPI_INTEGER16", F::integer, S::i128, 16},
    {P::logical, "MPI_LOGICAL", F::logical, S::i32, 4},
    {P::logical1, "MPI_LOGICAL1", F::logical, S::i8, 1},
    {P::logical2, "MPI_LOGICAL2", F::logical, S::i16, 2},
    {P::logical4, "MPI_LOGICAL4", F::logical, S::i32, 4},
    {P::logical8, "MPI_LOGICAL8", F::logical, S::i64, 8},
    {P::logical16, "MPI_LOGICAL16", F::logical, S::i128, 16},
    {P::real, "MPI_REAL", F::floating, S::f32, 4},
    {P::double_precision, "MPI_DOUBLE_PRECISION", F::floating, S::f64, 8},
    {P::real2, "MPI_REAL2", F::floating, S::f16, 2},
    {P::real4, "MPI_REAL4", F::floating, S::f32, 4},
    {P::real8, "MPI_REAL8", F::floating, S::f64, 8},
    {P::real16, "MPI_REAL16", F::floating, S::f128, 16},
    {P::complex, "MPI_COMPLEX", F::complex, S::f32, 4},
    {P::double_complex, "MPI_DOUBLE_COMPLEX", F::complex, S::f64, 8},
    {P::complex4, "MPI_COMPLEX4", F::complex, S::f16, 2},
    {P::complex8, "MPI_COMPLEX8", F::complex, S::f32, 4},
    {P::complex16, "MPI_COMPLEX16", F::complex, S::f64, 8},
    {P::complex32, "MPI_COMPLEX32", F::complex, S::f128, 16},
    {P::float_int, "MPI_FLOAT_INT", F::pair, S::none, 0, P::float_, P::int_},
    {P::double_int, "MPI_DOUBLE_INT", F::pair, S::none, 0, P::double_, P::int_},
    {P::long_int, "MPI_LONG_INT", F::pair, S::none, 0, P::long_, P::int_},
    {P::two_int, "MPI_2INT", F::pair, S::none, 0, P::int_, P::int_},
    {P::short_int, "MPI_SHORT_INT", F::pair, S::none, 0, P::short_, P::int_},
    {P::long_double_int, "MPI_LONG_DOUBLE_INT", F::pair, S::none, 0, P::long_double, P::int_},
    {P::two_real, "MPI_2REAL", F::pair, S::none, 0, P::real, P::real},
    {P::two_double_precision, "MPI_2DOUBLE_PRECISION", F::pair, S::none, 0, P::double_precision, P::double_precision},
    {P::two_integer, "MPI_2INTEGER", F::pair, S::none, 0, P::integer, P::integer},
}};

static_assert([] {
  for (std::size_t id = 0; id < table.size(); ++id) {
    if (static_cast<std::size_t>(table[id].type) != id) return false;
  }
  return true;
}());

TypeMap type_map(const Traits& of) {
  TypeMap map;
  if (of.type == P::lb) {
    map.shape.lower_marker = 0;
  } else if (of.type == P::ub) {
    map.shape.upper_marker = 0;
  } else if (of.family == F::pair) {
    Datatype* const members[] = {&predefined(of.value), &predefined(of.index)};
    const std::ptrdiff_t displacements[] = {0, std::max(members[0]->extent(), members[1]->extent())};
    map = structure(std::array{1, 1}, displacements, members);
    map.signature = {{members[0], 1}, {members[1], 1}};
  } else {
    const auto width = static_cast<std::ptrdiff_t>(width_of(of.scalar));
    const std::ptrdiff_t parts = of.family == F::complex ? 2 : 1;
    map.shape.size = map.shape.data_end = parts * width;
    map.shape.external_size = parts * of.external_width;
    map.shape.elements = 1;
    map.shape.alignment = width;
    map.placement = place_run({0, static_cast<std::size_t>(map.shape.size)});
  }
  map.shape.basis = of.type;
  return map;
}

// Being the first types made, they get ids that equal their enumerators.
[[gnu::constructor(101)]] void make_predefined_types() {
  for (const Traits& each : table) {
    const auto type = make_ref<Datatype>(make_ref<Description>(type_map(each), Combiner::named));
    type->set_name(std::string(each.name));
    type->commit();
    type->retain();
    predefined_types[type->id()] = type.get();
  }
}

}  // namespace

constinit std::array<Datatype*, predefined_count> predefined_types{};

const Traits& traits(Predefined type) noexcept { return table[static_cast<std::size_t>(type)]; }

std::size_t width_of(Scalar scalar) noexcept {
  switch (scalar) {
    case S::none:
      return 0;
    case S::i8:
    case S::u8:
      return 1;
    case S::i16:
    case S::u16:
    case S::f16:
      return 2;
    case S::i32:
    case S::u32:
    case S::f32:
      return 4;
    case S::i64:
    case S::u64:
    case S::f64:
      return 8;
    default:
      return 16;
  }
}

}  // namespace weft::datatype
