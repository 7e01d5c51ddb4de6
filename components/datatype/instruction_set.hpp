#pragma once

#include <cstdint>

namespace weft::datatype {

/// What a kernel may use. Each includes those before it.
enum class InstructionSet : std::uint8_t {
  portable,
  avx2,
  avx512,  // F, VL, DQ, BW and VBMI2, with BMI2: Ice Lake, Zen 4 and later
};

/// The widest that this processor has.
InstructionSet best_instruction_set() noexcept;

}  // namespace weft::datatype
