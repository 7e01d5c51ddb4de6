#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <weft/matching/envelope.hpp>

namespace weft::matching {

/// An entry's place in one Index.
template <class Entry>
struct IndexLinks {
  Entry* next_key;  ///< The oldest entry of the bucket's next key. Used only in the oldest entry of a key.
  Entry* newer;     ///< Entries with one key form a ring.
  Entry* older;
};

struct Always {
  bool operator()(const auto& /*entry*/) const noexcept { return true; }
};

/// Finds the oldest entry with a given key in constant time, however many share it. Owns no entry.
/// `Access` gives an entry's `key(entry)` and `links(entry)`.
template <class Entry, class Access>
class Index {
 public:
  explicit Index(Access access = {}) : access_(access) {}

  bool empty() const noexcept { return keys_ == 0; }

  Entry* oldest(Envelope key) noexcept { return empty() ? nullptr : *place_of(key); }

  void append(Entry& entry) {
    if (2 * keys_ >= mask_) [[unlikely]] {
      grow();
    }
    Entry*& first = *place_of(access_.key(entry));
    if (first == nullptr) {
      links(&entry) = {nullptr, &entry, &entry};
      first = &entry;
      ++keys_;
    } else {
      Entry* last = std::exchange(links(first).older, &entry);
      links(&entry) = {nullptr, first, last};
      links(last).newer = &entry;
    }
  }

  void erase(Entry& entry) noexcept { unlink(*place_of(access_.key(entry)), entry); }

  /// oldest() and erase() in one look-up. If the oldest does not suit, none is taken.
  template <class Test = Always>
  Entry* take_oldest(Envelope key, Test suits = {}) noexcept {
    if (empty()) return nullptr;
    Entry*& first = *place_of(key);
    Entry* taken = first;
    if (taken == nullptr || !suits(*taken)) return nullptr;
    unlink(first, *taken);
    return taken;
  }

 private:
  IndexLinks<Entry>& links(Entry* entry) const noexcept { return access_.links(*entry); }

  void unlink(Entry*& first, Entry& entry) noexcept {
    const auto& [next_key, newer, older] = links(&entry);
    if (newer == &entry) {
      first = next_key;
      --keys_;
      return;
    }
    links(newer).older = older;
    links(older).newer = newer;
    if (first == &entry) {
      links(newer).next_key = next_key;
      first = newer;
    }
  }

  /// Programs tend to count tags up, so nearby tags get nearby buckets and share cache lines.
  std::size_t bucket_of(Envelope key) const noexcept {
    constexpr unsigned nearby_bits = 8;
    const std::uint64_t source = static_cast<std::uint32_t>(key.source);
    const std::uint64_t tag = static_cast<std::uint32_t>(key.tag);
    const std::uint64_t mixed =
        key.context * 0x9e3779b97f4a7c15 + source * 0xc2b2ae3d27d4eb4f + (tag >> nearby_bits) * 0xd6e8feb86659fd93;
    return ((mixed >> shift_) + tag) & mask_;
  }

  /// The pointer to the oldest entry with this key, or the null pointer at the end of its bucket.
  Entry** place_of(Envelope key) noexcept {
    Entry** place = &buckets_[bucket_of(key)];
    while (*place != nullptr && access_.key(**place) != key) place = &links(*place).next_key;
    return place;
  }

  [[gnu::noinline]] void grow() {
    std::vector<Entry*> old(buckets_.empty() ? 256 : 2 * buckets_.size());
    old.swap(buckets_);
    mask_ = buckets_.size() - 1;
    shift_ = std::countl_zero(mask_);
    for (Entry* first : old) {
      while (first != nullptr) {
        Entry*& bucket = buckets_[bucket_of(access_.key(*first))];
        Entry* following = std::exchange(links(first).next_key, bucket);
        bucket = std::exchange(first, following);
      }
    }
  }

  std::vector<Entry*> buckets_;
  std::uint64_t mask_ = 0;
  int shift_ = 0;  // a product's highest bits are its best
  std::size_t keys_ = 0;
  [[no_unique_address]] Access access_;
};

}  // namespace weft::matching
