#pragma once

#include <bit>
#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/pml/wire.hpp>

namespace weft::pml {

/// Restores the order of fragments between two ranks where paths can change it. Numbers are only compared for
/// equality, so they may wrap.
class Sequencer {
 public:
  explicit Sequencer(std::uint32_t first = 0) noexcept : next_out_(first), next_in_(first) {}

  /// Gives a header the next number, which is used up only by sent().
  void stamp(std::byte* header) const noexcept {
    if (is_brief(header)) return store(header, brief_start | next_out_ << brief_shift);
    auto common = load<wire::Common>(header);
    common.flags |= wire::sequenced;
    common.sequence = next_out_;
    store(header, common);
  }
  void sent() noexcept { ++next_out_; }

  static bool is_numbered(Bytes header) noexcept {
    return header.size() >= sizeof(wire::Common) && (load<wire::Common>(header.data()).flags & wire::sequenced) != 0;
  }

  /// Delivers this fragment and any that waited for it, or keeps a copy if it is early.
  template <class Deliver>
  void arrived(Bytes header, Bytes payload, Deliver deliver) {
    is_numbered(header) ? arrived_numbered(header, payload, deliver) : deliver(header, payload);
  }

 private:
  struct Early {
    std::vector<std::byte> header;
    std::vector<std::byte> payload;
  };

  // A Brief's first word has 23 bits to spare. Credit lets far fewer messages than that overtake another.
  static_assert(std::endian::native == std::endian::little);
  static constexpr std::uint32_t brief_start = static_cast<std::uint32_t>(wire::Type::brief) | wire::sequenced << 8;
  static constexpr unsigned brief_shift = std::bit_width(brief_start);

  static bool is_brief(const std::byte* header) noexcept { return load<wire::Type>(header) == wire::Type::brief; }

  std::uint32_t number_of(const std::byte* header) const noexcept {
    if (!is_brief(header)) return load<wire::Common>(header).sequence;
    return next_in_ + ((load<std::uint32_t>(header) - (next_in_ << brief_shift)) >> brief_shift);
  }

  template <class Deliver>
  [[gnu::noinline]] void arrived_numbered(Bytes header, Bytes payload, Deliver deliver) {
    if (const std::uint32_t number = number_of(header.data()); number != next_in_) {
      early_.try_emplace(number, Early{{header.begin(), header.end()}, {payload.begin(), payload.end()}});
      return;
    }
    deliver(header, payload);
    for (++next_in_; !early_.empty(); ++next_in_) {
      const auto next = early_.extract(next_in_);
      if (next.empty()) break;
      deliver(next.mapped().header, next.mapped().payload);
    }
  }

  std::uint32_t next_out_;
  std::uint32_t next_in_;
  std::unordered_map<std::uint32_t, Early> early_;
};

}  // namespace weft::pml
