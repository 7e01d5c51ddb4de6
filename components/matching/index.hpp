#pragma once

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

/// Finds the oldest entry with a given key in constant time, however many share it. Owns no entry.
/// `Access` gives an entry's `key(entry)` and `links(entry)`.
template <class Entry, class Access>
class Index {
 public:
  explicit Index(Access access = {}) : access_(access) {}

  bool empty() const noexcept { return keys_ == 0; }

  Entry* oldest(const Envelope& key) noexcept { return empty() ? nullptr : *place_of(key); }

  void append(Entry& entry) {
    if (2 * keys_ >= buckets_.size()) [[unlikely]] {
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

  void erase(Entry& entry) noexcept {
    Entry*& first = *place_of(access_.key(entry));
    const auto [next_key, newer, older] = links(&entry);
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

 private:
  IndexLinks<Entry>& links(Entry* entry) const noexcept { return access_.links(*entry); }

  /// Programs tend to count tags up, so nearby tags get nearby buckets and share cache lines.
  std::size_t bucket_of(const Envelope& key) const noexcept {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    constexpr unsigned nearby_bits = 8;
    const auto tag = static_cast<std::uint32_t>(key.tag);
    std::uint64_t mixed = key.context * golden + (std::uint64_t{static_cast<std::uint32_t>(key.source)} << 24);
    mixed = (mixed + (tag >> nearby_bits)) * golden;
    return (((mixed ^ (mixed >> 29)) * golden >> 32) + tag) & (buckets_.size() - 1);
  }

  /// The pointer to the oldest entry with this key, or the null pointer at the end of its bucket.
  Entry** place_of(const Envelope& key) noexcept {
    Entry** place = &buckets_[bucket_of(key)];
    while (*place != nullptr && access_.key(**place) != key) place = &links(*place).next_key;
    return place;
  }

  [[gnu::noinline]] void grow() {
    std::vector<Entry*> old(buckets_.empty() ? 256 : 2 * buckets_.size());
    old.swap(buckets_);
    for (Entry* first : old) {
      while (first != nullptr) {
        Entry*& bucket = buckets_[bucket_of(access_.key(*first))];
        Entry* following = std::exchange(links(first).next_key, bucket);
        bucket = std::exchange(first, following);
      }
    }
  }

  std::vector<Entry*> buckets_;
  std::size_t keys_ = 0;
  [[no_unique_address]] Access access_;
};

}  // namespace weft::matching
