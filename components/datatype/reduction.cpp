#include <cstring>
#include <limits>
#include <type_traits>

#include <weft/datatype/datatype.hpp>
#include <weft/datatype/reduction.hpp>
#include <weft/framework/bytes.hpp>

namespace weft::datatype {
namespace {

using R = Reduction;

template <class T>
struct Complex {
  T real;
  T imaginary;
};

/// Integers are added and multiplied without sign, where they wrap.
template <R Operation, class T>
[[gnu::always_inline]] inline T apply(T a, T b) noexcept {
  if constexpr (Operation == R::max) return a > b ? a : b;
  if constexpr (Operation == R::min) return a < b ? a : b;
  if constexpr (Operation == R::sum) return static_cast<T>(a + b);
  if constexpr (Operation == R::prod) return static_cast<T>(1U * a * b);  // 1U keeps a short from becoming an int
  if constexpr (Operation == R::land) return static_cast<T>((a != 0) & (b != 0));
  if constexpr (Operation == R::lor) return static_cast<T>((a | b) != 0);
  if constexpr (Operation == R::lxor) return static_cast<T>((a != 0) ^ (b != 0));
  if constexpr (Operation == R::band) return a & b;
  if constexpr (Operation == R::bor) return a | b;
  if constexpr (Operation == R::bxor) return a ^ b;
}

template <R Operation, class T>
[[gnu::always_inline]] inline Complex<T> apply(Complex<T> a, Complex<T> b) noexcept {
  static_assert(Operation == R::prod, "a complex sum is two real ones");
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

template <class T>
[[gnu::always_inline]] inline void put(std::byte* to, T value) noexcept {
  store(to, value);
}

/// Clears the padding, so that equal results have equal bits.
void put(std::byte* to, long double value) noexcept {
  constexpr std::size_t significant = std::numeric_limits<long double>::digits == 64 ? 10 : sizeof value;
  std::memcpy(to, &value, significant);
  std::memset(to + significant, 0, sizeof value - significant);
}

template <class T>
[[gnu::always_inline]] inline void put(std::byte* to, Complex<T> value) noexcept {
  put(to, value.real);
  put(to + sizeof(T), value.imaginary);
}

/// One loop over elements of `Parts` values each, compiled for every instruction set.
template <R Operation, class T, std::size_t Parts = 1>
struct Elementwise {
  [[gnu::always_inline]] static void loop(const std::byte* left, const std::byte* right, std::byte* out,
                                          std::size_t count) noexcept {
#pragma omp simd
    for (std::size_t i = 0; i < count * Parts; ++i) {
      put(out + i * sizeof(T), apply<Operation>(load<T>(left + i * sizeof(T)), load<T>(right + i * sizeof(T))));
    }
  }

  static void portable(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) noexcept {
    loop(left, right, out, count);
  }
#ifdef __x86_64__
  [[WEFT_TARGET_AVX2]] static void avx2(const std::byte* left, const std::byte* right, std::byte* out,
                                        std::size_t count) noexcept {
    loop(left, right, out, count);
  }
  [[WEFT_TARGET_AVX512]] static void avx512(const std::byte* left, const std::byte* right, std::byte* out,
                                            std::size_t count) noexcept {
    loop(left, right, out, count);
  }
#endif

  static ReductionKernel kernel([[maybe_unused]] InstructionSet set) noexcept {
#ifdef __x86_64__
    // Wider values have no vector instructions, and fused ones would round a complex product differently.
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 8) {
      if (set == InstructionSet::avx512) return avx512;
      if (set == InstructionSet::avx2) return avx2;
    }
#endif
    return portable;
  }
};

template <R Operation, std::size_t Size>
void take_one_side(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) noexcept {
  const std::byte* const side = Operation == R::replace ? left : right;
  if (side != out && count != 0) std::memcpy(out, side, count * Size);
}

template <R Operation>
ReductionKernel one_side_kernel(std::size_t size) noexcept {
  switch (size) {
    case 1:
      return take_one_side<Operation, 1>;
    case 2:
      return take_one_side<Operation, 2>;
    case 4:
      return take_one_side<Operation, 4>;
    case 8:
      return take_one_side<Operation, 8>;
    case 16:
      return take_one_side<Operation, 16>;
    case 32:
      return take_one_side<Operation, 32>;
    default:
      return nullptr;
  }
}

/// Member by member, because the padding is not part of the type.
template <R Operation, class Value, class Index>
void reduce_pairs(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) noexcept {
  struct Pair {
    Value value;
    Index index;
  };
  const auto read = [](const std::byte* at) { return Pair{load<Value>(at), load<Index>(at + offsetof(Pair, index))}; };
  for (std::size_t at = 0; at < count * sizeof(Pair); at += sizeof(Pair)) {
    const Pair a = read(left + at);
    const Pair b = read(right + at);
    bool left_wins = Operation == R::replace;
    if constexpr (Operation == R::minloc || Operation == R::maxloc) {
      left_wins = a.value == b.value       ? a.index < b.index
                  : Operation == R::minloc ? a.value < b.value
                                           : a.value > b.value;
    }
    put(out + at, left_wins ? a.value : b.value);
    put(out + at + offsetof(Pair, index), left_wins ? a.index : b.index);
  }
}

template <class Value, class Index>
ReductionKernel pair_kernel(R operation) noexcept {
  switch (operation) {
    case R::minloc:
      return reduce_pairs<R::minloc, Value, Index>;
    case R::maxloc:
      return reduce_pairs<R::maxloc, Value, Index>;
    case R::replace:
      return reduce_pairs<R::replace, Value, Index>;
    case R::no_op:
      return reduce_pairs<R::no_op, Value, Index>;
    default:
      return nullptr;
  }
}

ReductionKernel pair_kernel(R operation, const Traits& pair) noexcept {
  switch (traits(pair.value).scalar) {
    case Scalar::i16:
      return pair_kernel<std::int16_t, int>(operation);
    case Scalar::i32:
      return pair_kernel<std::int32_t, int>(operation);
    case Scalar::i64:
      return pair_kernel<std::int64_t, int>(operation);
    case Scalar::f32:
      return (pair.index == pair.value ? pair_kernel<float, float> : pair_kernel<float, int>)(operation);
    case Scalar::f64:
      return (pair.index == pair.value ? pair_kernel<double, double> : pair_kernel<double, int>)(operation);
    default:
      return pair_kernel<long double, int>(operation);
  }
}

/// The kernel of whichever of `Operations` is asked for.
template <class T, R... Operations>
ReductionKernel one_of(R operation, InstructionSet set) noexcept {
  ReductionKernel found = nullptr;
  ((found = operation == Operations ? Elementwise<Operations, T>::kernel(set) : found), ...);
  return found;
}

template <class T, class Unsigned>
ReductionKernel integer_kernel(R operation, Family family, InstructionSet set) noexcept {
  const ReductionKernel logical = one_of<Unsigned, R::land, R::lor, R::lxor>(operation, set);
  const ReductionKernel bitwise = one_of<Unsigned, R::band, R::bor, R::bxor>(operation, set);
  if (family == Family::logical) return logical;
  if (family == Family::byte) return bitwise;
  if (logical != nullptr) return logical;
  if (bitwise != nullptr) return bitwise;
  if (operation == R::max || operation == R::min) return one_of<T, R::max, R::min>(operation, set);
  return one_of<Unsigned, R::sum, R::prod>(operation, set);
}

template <class T>
ReductionKernel floating_kernel(R operation, Family family, InstructionSet set) noexcept {
  if (family == Family::floating) return one_of<T, R::max, R::min, R::sum, R::prod>(operation, set);
  return operation == R::sum ? Elementwise<R::sum, T, 2>::kernel(set) : one_of<Complex<T>, R::prod>(operation, set);
}

}  // namespace

ReductionKernel find_kernel(Reduction operation, Predefined type, InstructionSet set) noexcept {
  const Traits& of = traits(type);
  if (of.family == Family::pair) return pair_kernel(operation, of);
  if (operation == R::replace) return one_side_kernel<R::replace>(predefined(type).size());
  if (operation == R::no_op) return one_side_kernel<R::no_op>(predefined(type).size());
  if (of.family == Family::other) return nullptr;
  switch (of.scalar) {
    case Scalar::i8:
      return integer_kernel<std::int8_t, std::uint8_t>(operation, of.family, set);
    case Scalar::u8:
      return integer_kernel<std::uint8_t, std::uint8_t>(operation, of.family, set);
    case Scalar::i16:
      return integer_kernel<std::int16_t, std::uint16_t>(operation, of.family, set);
    case Scalar::u16:
      return integer_kernel<std::uint16_t, std::uint16_t>(operation, of.family, set);
    case Scalar::i32:
      return integer_kernel<std::int32_t, std::uint32_t>(operation, of.family, set);
    case Scalar::u32:
      return integer_kernel<std::uint32_t, std::uint32_t>(operation, of.family, set);
    case Scalar::i64:
      return integer_kernel<std::int64_t, std::uint64_t>(operation, of.family, set);
    case Scalar::u64:
      return integer_kernel<std::uint64_t, std::uint64_t>(operation, of.family, set);
    case Scalar::i128:
      return integer_kernel<__int128_t, __uint128_t>(operation, of.family, set);
    case Scalar::f32:
      return floating_kernel<float>(operation, of.family, set);
    case Scalar::f64:
      return floating_kernel<double>(operation, of.family, set);
    case Scalar::f_long:
      return floating_kernel<long double>(operation, of.family, set);
    case Scalar::f128:
      return floating_kernel<Quadruple>(operation, of.family, set);
    default:
      return nullptr;  // half precision has no arithmetic in the compilers that Weft supports
  }
}

}  // namespace weft::datatype
