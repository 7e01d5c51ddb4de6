#include <algorithm>
#include <array>
#include <complex>
#include <cstdint>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <weft/datatype/datatype.hpp>
#include <weft/datatype/reduction.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::datatype {
namespace {

using P = Predefined;
using R = Reduction;

template <class T>
T reduce(R operation, P type, T left, T right) {
  T out{};
  find_kernel(operation, type)(bytes_of(left).data(), bytes_of(right).data(), reinterpret_cast<std::byte*>(&out), 1);
  return out;
}

template <class T>
void expect_arithmetic(P type) {
  SCOPED_TRACE(traits(type).name);
  const auto minus_three = static_cast<T>(-3);  // which is large, without a sign
  const std::array<T, 4> got{reduce<T>(R::sum, type, minus_three, 5), reduce<T>(R::prod, type, minus_three, 5),
                             reduce<T>(R::max, type, minus_three, 5), reduce<T>(R::min, type, minus_three, 5)};
  EXPECT_TRUE(
      (got == std::array<T, 4>{2, static_cast<T>(-15), std::max<T>(minus_three, 5), std::min<T>(minus_three, 5)}));
}

TEST(Reduction, KnowsEachTypesWidthAndSign) {
  expect_arithmetic<signed char>(P::signed_char);
  expect_arithmetic<unsigned char>(P::unsigned_char);
  expect_arithmetic<short>(P::short_);
  expect_arithmetic<unsigned short>(P::unsigned_short);
  expect_arithmetic<int>(P::int_);
  expect_arithmetic<unsigned>(P::unsigned_);
  expect_arithmetic<long>(P::long_);
  expect_arithmetic<unsigned long>(P::unsigned_long);
  expect_arithmetic<__int128_t>(P::integer16);
  expect_arithmetic<float>(P::float_);
  expect_arithmetic<double>(P::double_);
  expect_arithmetic<long double>(P::long_double);
  expect_arithmetic<Quadruple>(P::real16);
}

TEST(Reduction, TellsLogicalFromBitwise) {
  const auto of = [](R operation, int right) { return reduce(operation, P::int_, 6, right); };
  EXPECT_EQ((std::array{of(R::band, 3), of(R::bor, 3), of(R::bxor, 3)}), (std::array{2, 7, 5}));
  EXPECT_EQ((std::array{of(R::land, 1), of(R::lor, 1), of(R::lxor, 1)}), (std::array{1, 1, 0}));
  EXPECT_EQ((std::array{of(R::land, 0), of(R::lor, 0), of(R::lxor, 0)}), (std::array{0, 1, 1}));
  EXPECT_EQ((std::array{of(R::replace, 3), of(R::no_op, 3)}), (std::array{6, 3}));
}

TEST(Reduction, MultipliesAndAddsComplexNumbers) {
  using Number = std::complex<double>;
  EXPECT_EQ(reduce<Number>(R::prod, P::c_double_complex, {1, 2}, {3, 4}), Number(-5, 10));
  EXPECT_EQ(reduce<Number>(R::sum, P::double_complex, {1, 2}, {3, 4}), Number(4, 6));
}

TEST(Reduction, BreaksTiesByTheLowerIndex) {
  using Pair = std::array<double, 2>;
  EXPECT_EQ(reduce<Pair>(R::maxloc, P::two_double_precision, {1, 9}, {0, 4}), (Pair{1, 9}));
  EXPECT_EQ(reduce<Pair>(R::minloc, P::two_double_precision, {1, 9}, {0, 4}), (Pair{0, 4}));
  EXPECT_EQ(reduce<Pair>(R::maxloc, P::two_double_precision, {1, 9}, {1, 4}), (Pair{1, 4}));
  EXPECT_EQ(reduce<Pair>(R::minloc, P::two_double_precision, {1, 4}, {1, 9}), (Pair{1, 4}));
}

TEST(Reduction, HasNoKernelForWhatTheStandardForbids) {
  EXPECT_EQ(find_kernel(R::band, P::double_), nullptr);
  EXPECT_EQ(find_kernel(R::max, P::c_float_complex), nullptr);
  EXPECT_EQ(find_kernel(R::sum, P::byte), nullptr);
  EXPECT_EQ(find_kernel(R::sum, P::c_bool), nullptr);
  EXPECT_EQ(find_kernel(R::sum, P::two_int), nullptr);
  EXPECT_EQ(find_kernel(R::maxloc, P::int_), nullptr);
}

// Unaligned, in place on either side, and long enough for a vector loop and its tail.
TEST(Reduction, GivesOnArraysWhatItGivesOneByOne) {
  constexpr std::size_t count = 131;
  std::mt19937 random(1);
  for (const Datatype* type : predefined_types) {
    const auto extent = static_cast<std::size_t>(type->extent());
    std::vector<std::byte> left(1 + count * extent);
    std::vector<std::byte> right(left.size());
    // Bytes that are 0 or 0x3f to 0x41 make ties and false values, but no NaN, whose bits are not promised.
    const auto any_byte = [&] { return static_cast<std::byte>(random() % 2 * (0x3f + random() % 3)); };
    std::generate(left.begin(), left.end(), any_byte);
    std::generate(right.begin(), right.end(), any_byte);
    for (std::size_t operation = 0; operation < reduction_count; ++operation) {
      const auto kernel = [&](int set) {
        return find_kernel(static_cast<R>(operation), static_cast<P>(type->id()), static_cast<InstructionSet>(set));
      };
      if (kernel(0) == nullptr) continue;
      for (const auto* input : {&left, &right}) {
        auto expected = *input;
        for (std::size_t at = 1; at < left.size(); at += extent) kernel(0)(&left[at], &right[at], &expected[at], 1);
        for (int set = 0; set <= static_cast<int>(best_instruction_set()); ++set) {
          auto out = *input;
          kernel(set)(input == &left ? &out[1] : &left[1], input == &right ? &out[1] : &right[1], &out[1], count);
          EXPECT_TRUE(out == expected) << type->name() << ", operation " << operation << ", set " << set;
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft::datatype
