#pragma once

#include <cstdint>

#ifdef __x86_64__
// The attributes of a function that may be called only where the processor has the set.
#define WEFT_TARGET_AVX2 gnu::target("avx2")
#define WEFT_TARGET_AVX512 gnu::target("avx512f,avx512vl,avx512dq,avx512bw,avx512vbmi,avx512vbmi2,bmi2,popcnt")
#else
#define WEFT_TARGET_AVX2
#endif

namespace weft {

/// What a kernel may use. Each includes those before it.
enum class InstructionSet : std::uint8_t {
  portable,
  avx2,
  avx512,  // F, VL, DQ, BW, VBMI and VBMI2, with BMI2: Ice Lake, Zen 4 and later
};

/// The widest that this processor has.
InstructionSet best_instruction_set() noexcept;

}  // namespace weft
