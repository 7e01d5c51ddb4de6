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
  Unexpected* find(Envelope pattern) {
    if (messages_.empty()) [[likely]] {
      return nullptr;
    }
    return pattern.accepts(messages_.front().envelope) ? &messages_.front() : search(pattern);
  }

  void erase(Unexpected& message) noexcept {
    if ((message.indexed & 1U) != 0) exact_.index.erase(message);
    unlist(message);
  }

  /// find() and erase() in one look-up. If the oldest does not suit, none is taken.
  template <class Test = Always>
  Unexpected* take(Envelope pattern, Test suits = {}) {
    if (Unexpected* message = shape_of(pattern) == 0 ? exact_.index.take_oldest(pattern, suits) : nullptr) {
      unlist(*message);
      return message;
    }
    Unexpected* message = find(pattern);
    if (message == nullptr || !suits(*message)) return nullptr;
    erase(*message);
    return message;
  }

  bool empty() const noexcept { return messages_.empty(); }

  /// Oldest first. `visit` leaves the queue alone.
  template <class Visit>
  void for_each(Visit visit) {
    for (Unexpected& message : messages_) visit(message);
  }

 private:
  struct Exact {
    static Envelope key(const Unexpected& message) noexcept { return message.envelope; }
    static IndexLinks<Unexpected>& links(Unexpected& message) noexcept { return message.exact_links; }
  };

  struct Wildcard {
    Envelope key(const Unexpected& message) const noexcept { return pattern_for(message.envelope, shape); }
    IndexLinks<Unexpected>& links(Unexpected& message) const noexcept { return (*message.wildcard_links)[shape - 1]; }
    Shape shape;
  };

  /// An index that holds the messages from the oldest up to `newest`.
  template <class Access>
  struct Partial {
    explicit Partial(Access access) : index(access) {}
    Index<Unexpected, Access> index;
    Unexpected* newest = nullptr;
  };

  [[gnu::noinline]] Unexpected* search(Envelope pattern) {
    const Shape shape = shape_of(pattern);
    return shape == 0 ? search(exact_, 0, pattern) : search(wildcards_[shape - 1], shape, pattern);
  }

  template <class Access>
  Unexpected* search(Partial<Access>& partial, Shape shape, Envelope pattern) {
    if (Unexpected* found = partial.index.oldest(pattern)) return found;
    auto next = partial.newest == nullptr ? messages_.begin() : std::next(messages_.iterator_to(*partial.newest));
    for (; next != messages_.end(); ++next) {
      if (pattern.accepts(next->envelope)) return &*next;
      if (shape != 0 && next->wildcard_links == nullptr) next->wildcard_links = &wildcard_links_.make();
      partial.index.append(*next);
      next->indexed |= 1U << shape;
      partial.newest = &*next;
    }
    return nullptr;
  }

  /// For a message that has just left this index, or was never in it.
  template <class Access>
  void step_back(Partial<Access>& partial, Unexpected& message) noexcept {
    if (partial.newest != &message) return;
    partial.newest = partial.index.empty() ? nullptr : &*std::prev(messages_.iterator_to(message));
  }

  /// For a message that is not in the exact index.
  void unlist(Unexpected& message) noexcept {
    step_back(exact_, message);
    if (message.wildcard_links != nullptr) [[unlikely]] {
      unindex_wildcards(message);
    }
    messages_.erase(messages_.iterator_to(message));
  }

  [[gnu::noinline]] void unindex_wildcards(Unexpected& message) noexcept {
    for (Shape shape = 1; shape < shapes; ++shape) {
      if ((message.indexed >> shape & 1U) != 0) wildcards_[shape - 1].index.erase(message);
      step_back(wildcards_[shape - 1], message);
    }
    wildcard_links_.recycle(*message.wildcard_links);
  }

  List<Unexpected, Unexpected> messages_;
  Partial<Exact> exact_{Exact{}};
  std::array<Partial<Wildcard>, shapes - 1> wildcards_{Partial(Wildcard{1}), Partial(Wildcard{2}),
                                                       Partial(Wildcard{3})};
  Pool<Unexpected::WildcardLinks> wildcard_links_;
};

}  // namespace weft::matching
