#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <weft/core/list.hpp>
#include <weft/core/pool.hpp>
#include <weft/matching/index.hpp>

namespace weft::matching {

/// Base of a message that can wait for its receive.
struct Unexpected : Listed<Unexpected> {
  using WildcardLinks = std::array<IndexLinks<Unexpected>, shapes - 1>;

  Envelope envelope;
  IndexLinks<Unexpected> exact_links;
  WildcardLinks* wildcard_links;  ///< Only once a wildcard receive has passed it by.
  std::uint8_t indexed;           ///< One bit for each shape's index that holds it.
};

/// The messages that wait for a receive, on all communicators, also on those that this process has yet to make.
/// Owns none of them.
///
/// Most receives match one of the oldest few, so a message is hashed only once a receive has passed it by, and then
/// only for receives of that shape.
class UnexpectedQueue {
 public:
  void append(Unexpected& message) noexcept {
    message.indexed = 0;
    message.wildcard_links = nullptr;
    messages_.push_back(message);
  }

  /// The oldest message that `pattern` accepts, if there is one. It stays in the queue.
  Unexpected* find(const Envelope& pattern) {
    if (messages_.empty()) [[likely]] {
      return nullptr;
    }
    return pattern.accepts(messages_.front().envelope) ? &messages_.front() : search(pattern);
  }

  void erase(Unexpected& message) noexcept {
    if (message.indexed != 0) unindex(message);
    messages_.erase(messages_.iterator_to(message));
  }

  /// Oldest first. `visit` leaves the queue alone.
  template <class Visit>
  void for_each(Visit visit) {
    for (Unexpected& message : messages_) visit(message);
  }

 private:
  struct Access {
    Envelope key(const Unexpected& message) const noexcept { return pattern_for(message.envelope, shape); }
    IndexLinks<Unexpected>& links(Unexpected& message) const noexcept {
      return shape == 0 ? message.exact_links : (*message.wildcard_links)[shape - 1];
    }
    Shape shape;
  };

  /// An index that holds the messages from the oldest up to `newest`.
  struct Partial {
    explicit Partial(Shape shape) : index(Access{shape}) {}
    Index<Unexpected, Access> index;
    Unexpected* newest = nullptr;
  };

  [[gnu::noinline]] Unexpected* search(const Envelope& pattern) {
    const Shape shape = shape_of(pattern);
    auto& [index, newest] = partials_[shape];
    if (Unexpected* found = index.oldest(pattern)) return found;
    auto next = newest == nullptr ? messages_.begin() : std::next(messages_.iterator_to(*newest));
    for (; next != messages_.end(); ++next) {
      if (pattern.accepts(next->envelope)) return &*next;
      if (shape != 0 && next->wildcard_links == nullptr) next->wildcard_links = &wildcard_links_.make();
      index.append(*next);
      next->indexed |= 1U << shape;
      newest = &*next;
    }
    return nullptr;
  }

  [[gnu::noinline]] void unindex(Unexpected& message) noexcept {
    for (Shape shape = 0; (message.indexed >> shape) != 0; ++shape) {
      if ((message.indexed >> shape & 1U) == 0) continue;
      auto& [index, newest] = partials_[shape];
      index.erase(message);
      if (newest == &message) newest = index.empty() ? nullptr : &*std::prev(messages_.iterator_to(message));
    }
    if (message.wildcard_links != nullptr) wildcard_links_.recycle(*message.wildcard_links);
  }

  List<Unexpected, Unexpected> messages_;
  std::array<Partial, shapes> partials_{Partial(0), Partial(1), Partial(2), Partial(3)};
  Pool<Unexpected::WildcardLinks> wildcard_links_;
};

}  // namespace weft::matching
