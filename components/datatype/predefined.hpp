#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace weft::datatype {

/// The named datatypes of both ABIs. Each enumerator is its type's id.
enum class Predefined : std::uint8_t {
  byte,
  packed,
  lb,
  ub,
  aint,
  offset,
  count,
  // C
  char_,
  wchar,
  signed_char,
  unsigned_char,
  short_,
  unsigned_short,
  int_,
  unsigned_,
  long_,
  unsigned_long,
  long_long,
  unsigned_long_long,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float_,
  double_,
  long_double,
  c_bool,
  c_float_complex,
  c_double_complex,
  c_long_double_complex,
  // C++
  cxx_bool,
  cxx_float_complex,
  cxx_double_complex,
  cxx_long_double_complex,
  // Fortran
  character,
  integer,
  integer1,
  integer2,
  integer4,
  integer8,
  integer16,
  logical,
  logical1,
  logical2,
  logical4,
  logical8,
  logical16,
  real,
  double_precision,
  real2,
  real4,
  real8,
  real16,
  complex,
  double_complex,
  complex4,
  complex8,
  complex16,
  complex32,
  // A value and its index
  float_int,
  double_int,
  long_int,
  two_int,
  short_int,
  long_double_int,
  two_real,
  two_double_precision,
  two_integer,
};

inline constexpr std::size_t predefined_count = static_cast<std::size_t>(Predefined::two_integer) + 1;

/// The standard's groups of types, which decide what reductions apply.
enum class Family : std::uint8_t { other, byte, integer, floating, complex, logical, pair };

/// How a value, or each half of a complex one, lies in memory.
enum class Scalar : std::uint8_t { none, i8, u8, i16, u16, i32, u32, i64, u64, i128, f16, f32, f64, f_long, f128 };

/// The IEEE type of `f128`. That of `f_long` is long double, which on x86 has only 80 bits.
#ifdef __SIZEOF_FLOAT128__
using Quadruple = __float128;
#else
using Quadruple = long double;
static_assert(std::numeric_limits<Quadruple>::digits == 113);
#endif

std::size_t width_of(Scalar scalar) noexcept;

struct Traits {
  Predefined type;
  std::string_view name;
  Family family;
  Scalar scalar;
  std::uint8_t external_width;  // of one scalar in external32
  Predefined value{};           // the members of a pair
  Predefined index{};
};

const Traits& traits(Predefined type) noexcept;

}  // namespace weft::datatype
