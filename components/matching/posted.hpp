#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <weft/core/list.hpp>
#include <weft/matching/index.hpp>

namespace weft::matching {

/// Base of a receive that can wait for its message.
struct Posted : Listed<Posted> {
  Envelope envelope;
  /// 0 until the receive is indexed; then its place in the order of posting.
  std::uint64_t number;
  IndexLinks<Posted> links;
};

/// The receives that wait for a message, on all communicators. Owns none of them.
///
/// Most messages match one of the oldest few, so a receive is hashed only once a message has passed it by.
class PostedQueue {
 public:
  void append(Posted& receive) noexcept {
    receive.number = 0;
    recent_.push_back(receive);
  }

  /// Removes and returns the oldest receive that accepts `message`, if any does.
  Posted* match(Envelope message) {
    if (indexed_.empty()) [[likely]] {
      if (recent_.empty()) return nullptr;
      if (Posted& oldest = recent_.front(); oldest.envelope.accepts(message)) [[likely]] {
        recent_.pop_front();
        return &oldest;
      }
      if (&recent_.front() == &recent_.back()) return nullptr;
    }
    return search(message);
  }

  void erase(Posted& receive) noexcept {
    if (receive.number == 0) {
      recent_.erase(recent_.iterator_to(receive));
    } else {
      indexed_.erase(indexed_.iterator_to(receive));
      const Shape shape = shape_of(receive.envelope);
      indexes_[shape].erase(receive);
      indexed_wildcards_ -= shape != 0 ? 1 : 0;
    }
  }

  /// Oldest first. `visit` leaves the queue alone.
  template <class Visit>
  void for_each(Visit visit) {
    for (Posted& receive : indexed_) visit(receive);
    for (Posted& receive : recent_) visit(receive);
  }

  /// False only if no receive passes `test`. A long queue is not searched.
  template <class Test>
  bool may_hold(Test test) const {
    constexpr std::size_t longest_search = 32;
    std::size_t passed = 0;
    const auto stops = [&](const Posted& receive) { return test(receive) || ++passed == longest_search; };
    return std::any_of(indexed_.begin(), indexed_.end(), stops) || std::any_of(recent_.begin(), recent_.end(), stops);
  }

  bool empty() const noexcept { return recent_.empty() && indexed_.empty(); }

 private:
  struct Access {
    static Envelope key(const Posted& receive) noexcept { return receive.envelope; }
    static IndexLinks<Posted>& links(Posted& receive) noexcept { return receive.links; }
  };

  /// Comparing this many receives costs no more than hashing.
  static constexpr std::size_t short_search = 6;

  [[gnu::noinline]] Posted* search(Envelope message) {
    if (indexed_wildcards_ == 0) {
      if (Posted* exact = indexes_[0].take_oldest(message)) {
        indexed_.erase(indexed_.iterator_to(*exact));
        return exact;
      }
    }
    Posted* found = indexed_wildcards_ > 0 ? oldest_indexed(message) : nullptr;
    if (found == nullptr) found = oldest_recent(message);
    if (found != nullptr) erase(*found);
    return found;
  }

  Posted* oldest_indexed(Envelope message) noexcept {
    Posted* oldest = nullptr;
    for (Shape shape = 0; shape < shapes; ++shape) {
      if (indexes_[shape].empty()) continue;
      Posted* found = indexes_[shape].oldest(pattern_for(message, shape));
      if (found != nullptr && (oldest == nullptr || found->number < oldest->number)) oldest = found;
    }
    return oldest;
  }

  Posted* oldest_recent(Envelope message) {
    std::size_t passed = 0;
    for (Posted& receive : recent_) {
      if (receive.envelope.accepts(message)) return &receive;
      if (++passed == short_search) return index_up_to(message);
    }
    return nullptr;
  }

  Posted* index_up_to(Envelope message) {
    while (!recent_.empty()) {
      Posted& receive = recent_.front();
      if (receive.envelope.accepts(message)) return &receive;
      const Shape shape = shape_of(receive.envelope);
      indexes_[shape].append(receive);
      indexed_wildcards_ += shape != 0 ? 1 : 0;
      receive.number = ++last_number_;
      recent_.pop_front();
      indexed_.push_back(receive);
    }
    return nullptr;
  }

  List<Posted, Posted> indexed_;  // all older than any in recent_
  List<Posted, Posted> recent_;
  std::array<Index<Posted, Access>, shapes> indexes_;
  std::size_t indexed_wildcards_ = 0;
  std::uint64_t last_number_ = 0;
};

}  // namespace weft::matching
