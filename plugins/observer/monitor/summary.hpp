#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/observer/observer.hpp>

namespace weft::observer::monitor {

struct Traffic {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  void operator+=(const Traffic& more) noexcept { messages += more.messages, bytes += more.bytes; }
};

/// A large job's ranks are counted in bands of neighbours, so that neither memory nor the page grows with it.
struct Bands {
  static constexpr int most = 32;

  int ranks;

  int width() const noexcept { return (ranks + most - 1) / most; }
  int count() const noexcept { return of(ranks - 1) + 1; }
  int of(int rank) const noexcept { return rank / width(); }
};

/// What a rank, or a band of them, has done. It crosses the wire as it is.
struct Tally {
  Traffic sent;
  std::array<Traffic, Bands::most> to_band;
  std::array<Traffic, 65> by_size;  ///< By the number of bits in the size.
  std::array<Traffic, 4> by_protocol;
  std::uint64_t arrived = 0;
  std::uint64_t unexpected = 0;
  // In a band, the highest of any rank.
  std::uint64_t deepest_posted = 0;
  std::uint64_t deepest_unexpected = 0;
  double seconds_waiting = 0;
  double seconds = 0;

  void operator+=(const Tally& more) noexcept {
    const auto add = [](auto& sums, const auto& terms) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
    };
    sent += more.sent;
    add(to_band, more.to_band);
    add(by_size, more.by_size);
    add(by_protocol, more.by_protocol);
    arrived += more.arrived;
    unexpected += more.unexpected;
    deepest_posted = std::max(deepest_posted, more.deepest_posted);
    deepest_unexpected = std::max(deepest_unexpected, more.deepest_unexpected);
    seconds_waiting = std::max(seconds_waiting, more.seconds_waiting);
    seconds = std::max(seconds, more.seconds);
  }
};

struct Summary {
  Bands bands;
  std::vector<Tally> by_band;
  Tally job;
};

/// One line, and a whole HTML page that needs no other file.
std::string headline(const Summary& summary);
std::string page(const Summary& summary);

}  // namespace weft::observer::monitor
