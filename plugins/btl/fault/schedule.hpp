// What happens to each fragment, decided from a seed alone. There is no I/O here, and time is the caller's to give, so
// a simulation can use this as it is.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include <weft/framework/bytes.hpp>

namespace weft::btl::fault {

/// A length of time, or a moment as the time since any fixed origin.
using Time = std::chrono::nanoseconds;

/// Each rate is the probability, from 0 to 1, that a fragment meets that fault. One fragment can meet several.
struct Faults {
  double drop = 0;
  double duplicate = 0;
  double reorder = 0;
  double delay = 0;
  double corrupt = 0;
  /// The longest that a delayed or reordered fragment is held.
  Time max_delay = std::chrono::milliseconds(1);

  bool any() const noexcept { return drop + duplicate + reorder + delay + corrupt > 0; }
};

struct Cuts {
  double rate = 0;
  Time length{};
  /// How many fragments a rail is sure to carry at first, and after each cut.
  std::uint64_t after = 0;
};

/// Gives the same throws on every platform, which the standard's distributions do not.
class Dice {
 public:
  /// Each `stream` of one seed is independent of the others.
  Dice(std::uint64_t seed, std::uint64_t stream) : engine_(std::mt19937_64(seed)() ^ stream) {}

  bool chance(double probability) { return static_cast<double>(engine_() >> 11) * 0x1p-53 < probability; }
  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }

 private:
  std::mt19937_64 engine_;
};

/// Cuts one direction of a rail, and restores it. Nobody is told, as when a cable is pulled.
class Cutter {
 public:
  Cutter(const Cuts& cuts, const Dice& dice) : cuts_(cuts), dice_(dice) {}

  /// Whether a fragment sent now gets through.
  bool carries(Time now) {
    if (now < restored_at_) return false;
    if (++carried_ <= cuts_.after || !dice_.chance(cuts_.rate)) return true;
    carried_ = 0;
    restored_at_ = now + cuts_.length;
    return false;
  }

 private:
  Cuts cuts_;
  Dice dice_;
  std::uint64_t carried_ = 0;
  Time restored_at_ = Time::min();
};

/// Mistreats one stream of fragments. A delay holds up those behind it too, so only `reorder` changes their order.
class Channel {
 public:
  Channel(const Faults& faults, const Dice& dice) : faults_(faults), dice_(dice) {}

  void put(Bytes header, Bytes payload, Time now) {
    if (dice_.chance(faults_.drop)) return;
    if (dice_.chance(faults_.duplicate)) admit(header, payload, now);
    admit(header, payload, now);
  }

  /// Calls `deliver(header, payload)` for each fragment that is due, and returns how many there were.
  template <class Deliver>
  std::size_t release(Time now, Deliver deliver) {
    while (!set_aside_.empty() && set_aside_.front().due <= now) rejoin(now);
    std::size_t count = 0;
    for (; !queue_.empty() && queue_.front().due <= now; ++count) {
      const Fragment fragment = std::move(queue_.front());
      queue_.pop_front();
      const Bytes bytes = fragment.bytes;
      deliver(bytes.first(fragment.header_size), bytes.subspan(fragment.header_size));
    }
    return count;
  }

  bool empty() const noexcept { return queue_.empty() && set_aside_.empty(); }
  /// When release() next has something to do.
  Time next_due() const noexcept { return std::min(first_due(queue_), first_due(set_aside_)); }

 private:
  static constexpr std::uint64_t most_overtakers = 4;

  struct Fragment {
    std::vector<std::byte> bytes;
    std::size_t header_size;
    Time due;
    /// One that is set aside rejoins the queue when `passed_` reaches this, or else when it is due.
    std::uint64_t turn = 0;
  };

  static Time first_due(const std::deque<Fragment>& fragments) noexcept {
    return fragments.empty() ? Time::max() : fragments.front().due;
  }

  void admit(Bytes header, Bytes payload, Time now) {
    Fragment fragment{{header.begin(), header.end()}, header.size(), now};
    fragment.bytes.insert(fragment.bytes.end(), payload.begin(), payload.end());
    if (dice_.chance(faults_.corrupt)) corrupt(fragment);
    if (dice_.chance(faults_.delay)) {
      fragment.due += Time(dice_.below(static_cast<std::uint64_t>(faults_.max_delay.count()) + 1));
    }
    if (dice_.chance(faults_.reorder)) {
      fragment.due = now + faults_.max_delay;
      fragment.turn = passed_ + 1 + dice_.below(most_overtakers);
      set_aside_.push_back(std::move(fragment));
      return;
    }
    queue_.push_back(std::move(fragment));
    ++passed_;
    while (!set_aside_.empty() && set_aside_.front().turn <= passed_) rejoin(now);
  }

  void rejoin(Time now) {
    queue_.emplace_back(std::move(set_aside_.front())).due = now;
    set_aside_.pop_front();
  }

  /// Changes one byte. The header is hit half of the time, however small a part of the fragment it is.
  void corrupt(Fragment& fragment) {
    const std::size_t payload_size = fragment.bytes.size() - fragment.header_size;
    const bool in_header = dice_.chance(0.5) || payload_size == 0;
    const std::size_t at =
        in_header ? dice_.below(fragment.header_size) : fragment.header_size + dice_.below(payload_size);
    fragment.bytes[at] ^= static_cast<std::byte>(1 + dice_.below(255));
  }

  Faults faults_;
  Dice dice_;
  std::deque<Fragment> queue_;
  std::deque<Fragment> set_aside_;
  std::uint64_t passed_ = 0;
};

}  // namespace weft::btl::fault
