#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <weft/datatype/buffer.hpp>
#include <weft/datatype/copy_run.hpp>
#include <weft/datatype/mover.hpp>

namespace weft::datatype {
namespace {

/// Calls `loop` with a function that copies `width` bytes, so that the choice of moves is made outside the loop.
template <class Loop>
void with_copier(std::size_t width, Loop loop) noexcept {
  const auto fixed = [&]<std::size_t Move>() {
    if (width == Move) {
      loop([](std::byte* to, const std::byte* from) { std::memcpy(to, from, Move); });
    } else {
      loop([last = width - Move](std::byte* to, const std::byte* from) {
        std::memcpy(to, from, Move);
        std::memcpy(to + last, from + last, Move);
      });
    }
  };
  switch (std::bit_floor(width)) {
    case 1:
      return fixed.template operator()<1>();
    case 2:
      return fixed.template operator()<2>();
    case 4:
      return fixed.template operator()<4>();
    case 8:
      return fixed.template operator()<8>();
    case 16:
      return fixed.template operator()<16>();
    case 32:
      return fixed.template operator()<32>();
    case 64:
      return fixed.template operator()<64>();
    case 128:
      return fixed.template operator()<128>();
    case 256:
      return loop([last = width - 64](std::byte* to, const std::byte* from) {
        std::memcpy(to, from, 192);
        for (std::size_t at = 192; at < last; at += 64) std::memcpy(to + at, from + at, 64);
        std::memcpy(to + last, from + last, 64);
      });
    default:
      return loop([width](std::byte* to, const std::byte* from) { copy_run(to, from, width, Sharing::other_core); });
  }
}

template <Direction D>
struct Portable {
  template <class Copier>
  static void move(Copier copier, std::byte* memory, std::byte* packed) noexcept {
    D == Direction::pack ? copier(packed, memory) : copier(memory, packed);
  }

  static void run(std::byte* memory, std::byte* packed, std::size_t size) noexcept {
    move([size](std::byte* to, const std::byte* from) { copy_run(to, from, size, Sharing::other_core); }, memory,
         packed);
  }

  static void strided(std::byte* memory, std::ptrdiff_t stride, std::byte* packed, std::size_t packed_stride,
                      std::size_t width, std::size_t count) noexcept {
    with_copier(width, [=](auto copier) mutable {
      // Such strides crowd into a few cache sets, where the lines that the processor prefetches evict each other. It
      // finds no pattern in steps of 1, 2, 3 and so on, which visit each member of a group once.
      if (constexpr std::size_t group = 16; stride % 512 == 0 && width <= 64) {
        for (; count >= group; count -= group) {
          for (std::size_t step = 1, i = 0; step <= group; i = (i + step++) % group) {
            move(copier, displace(memory, stride, i), packed + i * packed_stride);
          }
          memory = displace(memory, stride, group);
          packed += group * packed_stride;
        }
      }
#pragma GCC unroll 4
      for (; count != 0; --count, memory = displace(memory, stride), packed += packed_stride) {
        move(copier, memory, packed);
      }
    });
  }

  static void indexed(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                      std::span<const std::ptrdiff_t> offsets, std::size_t width, std::size_t count) noexcept {
    with_copier(width, [=](auto copier) {
      std::byte* next = packed;
      for (std::size_t i = 0; i < count; ++i) {
        std::byte* const record = displace(memory, stride, i);
#pragma GCC unroll 4
        for (const std::ptrdiff_t offset : offsets) {
          move(copier, displace(record, offset), next);
          next += width;
        }
      }
    });
  }

  static void ragged(std::byte* memory, std::span<const std::ptrdiff_t> offsets, std::byte* packed,
                     const std::size_t* starts) noexcept {
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      const std::size_t size = starts[i + 1] - starts[i];
      run(displace(memory, offsets[i]), packed, size);
      packed += size;
    }
  }

  static constexpr Mover mover{run, strided, indexed, ragged, nullptr};
};

#ifdef __x86_64__
constexpr auto ascending = [] {
  std::array<std::uint8_t, Window::width> bytes{};
  std::iota(bytes.begin(), bytes.end(), 0);
  return bytes;
}();

// A masked move neither reads nor writes the bytes that are masked off, and cannot fault on them.
template <Direction D>
struct Masked {
  [[WEFT_TARGET_AVX512]] static __mmask64 first_bytes(std::size_t size) noexcept {
    return _bzhi_u64(~std::uint64_t{0}, static_cast<unsigned>(size));
  }

  /// Returns the end of the packed bytes.
  [[WEFT_TARGET_AVX512]] static std::byte* window(std::byte* memory, __mmask64 mask, std::byte* packed) noexcept {
    const auto size = static_cast<std::size_t>(_mm_popcnt_u64(mask));
    // In registers, because the memory forms of compress and expand are microcoded on some processors.
    if constexpr (D == Direction::pack) {
      const __m512i spread = _mm512_maskz_loadu_epi8(mask, memory);
      _mm512_mask_storeu_epi8(packed, first_bytes(size), _mm512_maskz_compress_epi8(mask, spread));
    } else {
      const __m512i dense = _mm512_maskz_loadu_epi8(first_bytes(size), packed);
      _mm512_mask_storeu_epi8(memory, mask, _mm512_maskz_expand_epi8(mask, dense));
    }
    return packed + size;
  }

  /// Records that fill at most half of their window, so that two share one move on the packed side.
  [[WEFT_TARGET_AVX512]] static std::byte* record_pairs(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                                                        __mmask64 mask, std::size_t pairs) noexcept {
    const auto size = static_cast<std::size_t>(_mm_popcnt_u64(mask));
    const __mmask64 both = first_bytes(2 * size);
    const __m512i places = _mm512_loadu_si512(ascending.data());
    // Where each byte of the result comes from: for packing in two windows, for unpacking in the packed pair.
    const __m512i in_first = _mm512_maskz_compress_epi8(mask, places);
    const __m512i in_second = _mm512_add_epi8(in_first, _mm512_set1_epi8(Window::width));
    const __m512i gather = _mm512_mask_expand_epi8(in_first, ~first_bytes(size), in_second);
    const __m512i scatter_first = _mm512_maskz_expand_epi8(mask, places);
    const __m512i scatter_second = _mm512_add_epi8(scatter_first, _mm512_set1_epi8(static_cast<char>(size)));
    for (; pairs != 0; --pairs, memory = displace(memory, stride, 2), packed += 2 * size) {
      std::byte* const next = displace(memory, stride);
      if constexpr (D == Direction::pack) {
        const __m512i first = _mm512_maskz_loadu_epi8(mask, memory);
        const __m512i second = _mm512_maskz_loadu_epi8(mask, next);
        _mm512_mask_storeu_epi8(packed, both, _mm512_permutex2var_epi8(first, gather, second));
      } else {
        const __m512i dense = _mm512_maskz_loadu_epi8(both, packed);
        _mm512_mask_storeu_epi8(memory, mask, _mm512_maskz_permutexvar_epi8(mask, scatter_first, dense));
        _mm512_mask_storeu_epi8(next, mask, _mm512_maskz_permutexvar_epi8(mask, scatter_second, dense));
      }
    }
    return packed;
  }

  /// Records of one window. Returns the end of the packed bytes.
  [[WEFT_TARGET_AVX512]] static std::byte* records(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                                                   std::uint64_t mask, std::size_t count) noexcept {
    std::size_t done = 0;
    if (_mm_popcnt_u64(mask) <= 32 && count >= 8) {
      packed = record_pairs(memory, stride, packed, mask, count / 2);
      done = count / 2 * 2;
    }
    for (; done < count; ++done) packed = window(displace(memory, stride, done), mask, packed);
    return packed;
  }

  /// The same, taking as many as fit in a window for one.
  [[WEFT_TARGET_AVX512]] static void small_records(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                                                   std::uint64_t mask, std::size_t count) noexcept {
    if (stride >= 64 - std::countl_zero(mask) && stride <= 32) {
      const std::ptrdiff_t together = 64 / stride;
      std::uint64_t all = 0;
      for (std::ptrdiff_t i = 0; i < together; ++i) all = all << stride | mask;
      const std::size_t groups = count / static_cast<std::size_t>(together);
      packed = records(memory, together * stride, packed, all, groups);
      memory = displace(memory, together * stride, groups);
      count %= static_cast<std::size_t>(together);
    }
    records(memory, stride, packed, mask, count);
  }

  [[WEFT_TARGET_AVX512]] static void windowed(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                                              std::span<const Window> windows, std::size_t count) noexcept {
    if (windows.size() == 1) {
      return small_records(displace(memory, windows[0].offset), stride, packed, windows[0].mask, count);
    }
    for (; count != 0; --count, memory = displace(memory, stride)) {
      for (const Window& each : windows) packed = window(displace(memory, each.offset), each.mask, packed);
    }
  }

  /// Inlined here, the portable loop gets wider moves.
  [[WEFT_TARGET_AVX512, gnu::flatten]] static void strided(std::byte* memory, std::ptrdiff_t stride, std::byte* packed,
                                                           std::size_t packed_stride, std::size_t width,
                                                           std::size_t count) noexcept {
    const std::ptrdiff_t widest = copy_style == CopyStyle::loop ? 16 : 32;  // at which masks beat plain moves
    if (packed_stride == width && stride <= widest && static_cast<std::ptrdiff_t>(width) < stride && count >= 16) {
      return small_records(memory, stride, packed, first_bytes(width), count);
    }
    Portable<D>::strided(memory, stride, packed, packed_stride, width, count);
  }

  /// One move serves every length up to a vector's, so there is no branch for irregular lengths to mislead.
  [[WEFT_TARGET_AVX512]] static void ragged(std::byte* memory, std::span<const std::ptrdiff_t> offsets,
                                            std::byte* packed, const std::size_t* starts) noexcept {
    for (std::size_t i = 0; i < offsets.size(); ++i) {
      const std::size_t size = starts[i + 1] - starts[i];
      std::byte* const place = displace(memory, offsets[i]);
      std::byte* const to = D == Direction::pack ? packed : place;
      const std::byte* const from = D == Direction::pack ? place : packed;
      if (size <= Window::width) {
        _mm512_mask_storeu_epi8(to, first_bytes(size), _mm512_maskz_loadu_epi8(first_bytes(size), from));
      } else {
        copy_run(to, from, size, Sharing::other_core);
      }
      packed += size;
    }
  }

  static constexpr Mover mover{Portable<D>::run, strided, Portable<D>::indexed, ragged, windowed};
};
#else
template <Direction D>
using Masked = Portable<D>;
#endif

template <Direction D>
const Mover& mover_for(InstructionSet set) noexcept {
  return set == InstructionSet::avx512 ? Masked<D>::mover : Portable<D>::mover;
}

}  // namespace

const Mover& find_mover(Direction direction, InstructionSet set) noexcept {
  return direction == Direction::pack ? mover_for<Direction::pack>(set) : mover_for<Direction::unpack>(set);
}

}  // namespace weft::datatype
