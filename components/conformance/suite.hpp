// The transport conformance suite: the promises of btl/transport.hpp, each with a check that holds a transport to it.
// A check opens the transport two or three times in this process, as ranks of a make-believe job.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <weft/btl/plugin.hpp>

namespace weft::conformance {

class Rig;

/// Opens the transport under test for one rank.
using Opener = std::function<btl::Offer(btl::Job&)>;

struct Verdict {
  enum class Result : std::uint8_t { kept, skipped, broken };

  Result result = Result::kept;
  std::string detail;  ///< What the transport lacks, or what it did wrong.
};

struct Check {
  /// `patience` is how long any one thing may take to happen. A crash, or a call that blocks, is not caught here.
  Verdict run(const Opener& open, std::chrono::nanoseconds patience = std::chrono::seconds(30)) const;

  std::string_view promise;
  void (*body)(Rig&);
};

/// Each relies only on the promises before it, so the first broken one is the one to mend.
std::span<const Check> checks();

}  // namespace weft::conformance
