#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <weft/progress/progress.hpp>

#include "ring.hpp"

namespace weft::btl::sm {

/// Hands out a rank's pool, a chunk at a time, for payloads to all its peers. A chunk is free again once every reader
/// has passed the last record that points into it, so readers give nothing back but their position.
class Pool {
 public:
  /// What the pool keeps for each peer.
  struct Client {
    RingWriter& writer;
    std::uint64_t turn = 0;  // the last turn of a chunk in which it had a payload,
    std::size_t hold = 0;    // and its place among that chunk's holds
    std::size_t chunks_held = 0;
  };

  enum class Supply : std::uint8_t {
    ready,
    over_share,  ///< This peer has much in flight, and has to read some first.
    exhausted,   ///< Other peers hold it all.
  };

  /// Makes next() the offset of `size` free bytes, at most a chunk's worth, for a piece of a payload of `rest`.
  Supply prepare(Client& client, std::size_t size, std::size_t rest) {
    return client.turn == turn_ && size <= end_ - next_ ? Supply::ready : prepare_slowly(client, size, rest);
  }
  std::size_t next() const noexcept { return next_; }

  /// Takes the prepared bytes, until the client's peer has read this many records.
  void take(Client& client, std::size_t size, std::uint64_t records) noexcept {
    next_ = std::min(end_, next_ + lines_for(size) * line_size + (size < 4_KiB ? gap : 0));
    holds_[current_][client.hold].until = records;
  }

 private:
  struct Hold {
    Client* client;
    std::uint64_t until;
  };

  /// Which free chunk comes next. One that was used long ago has left its reader's own cache, and is the faster to
  /// write. But where data is pushing everything out of the shared cache too, only a recent one is still there.
  enum class Reuse : bool { oldest, newest };
  Reuse reuse_for(std::size_t rest) noexcept {
    if (rest > 512_KiB) bulk_until_ = turn_ + 2 * chunks;
    return turn_ < bulk_until_ || progress::crowded() ? Reuse::newest : Reuse::oldest;
  }

  /// Stops one reader that is away from taking the whole pool.
  static constexpr std::size_t share = 8;
  /// Left after a short payload, so that its reader's prefetcher does not take the lines that the next one will need.
  static constexpr std::size_t gap = 8 * line_size;

  [[gnu::noinline]] Supply prepare_slowly(Client& client, std::size_t size, std::size_t rest) {
    if (client.chunks_held >= share) {
      client.writer.refresh();
      for (const std::size_t chunk : retired_) drop_passed(chunk, false);
      if (client.chunks_held >= share) return Supply::over_share;
    }
    if (size > end_ - next_ && !turn_over(reuse_for(rest))) return Supply::exhausted;
    client.turn = turn_;
    client.hold = holds_[current_].size();
    ++client.chunks_held;
    holds_[current_].push_back({&client, 0});
    return Supply::ready;
  }

  /// Retires the current chunk for a free one. One that was never used counts as the oldest, but only now and then,
  /// since its page faults take as long as several turns.
  bool turn_over(Reuse reuse) {
    constexpr std::size_t turns_per_fresh_chunk = 16;
    const bool may_grow = touched_ < chunks && turn_ >= touched_ * turns_per_fresh_chunk;
    const auto find_free = [&](bool look_again) {
      const auto is_free = [&](std::size_t chunk) { return drop_passed(chunk, look_again); };
      if (reuse == Reuse::oldest) return may_grow ? retired_.end() : std::ranges::find_if(retired_, is_free);
      const auto found = std::find_if(retired_.rbegin(), retired_.rend(), is_free);
      return found == retired_.rend() ? retired_.end() : std::prev(found.base());
    };
    // Looking at a reader's position is a cache miss for both, so a few chunks take turns between two looks.
    constexpr std::size_t least_rotation = 3;
    auto reusable = find_free(false);
    if (reusable == retired_.end() && touched_ >= least_rotation) reusable = find_free(true);
    if (reusable == retired_.end() && touched_ == chunks) return false;
    const bool had_one = end_ > 0;
    const std::size_t previous = current_;
    if (reusable == retired_.end()) {
      current_ = touched_++;
    } else {
      current_ = *reusable;
      retired_.erase(reusable);
    }
    if (had_one) retired_.push_back(previous);
    next_ = current_ * chunk_size;
    end_ = next_ + chunk_size;
    ++turn_;
    return true;
  }

  /// Returns whether the chunk is free now.
  bool drop_passed(std::size_t chunk, bool look_again) {
    std::erase_if(holds_[chunk], [&](const Hold& hold) {
      RingWriter& writer = hold.client->writer;
      if (look_again && writer.read() < hold.until) writer.refresh();
      if (writer.read() < hold.until) return false;
      --hold.client->chunks_held;
      return true;
    });
    return holds_[chunk].empty();
  }

  std::size_t next_ = 0;
  std::size_t end_ = 0;
  std::size_t current_ = 0;
  std::uint64_t turn_ = 0;
  std::uint64_t bulk_until_ = 0;  // a turn
  std::size_t touched_ = 0;
  std::vector<std::size_t> retired_;  // oldest first
  std::array<std::vector<Hold>, chunks> holds_;
};

}  // namespace weft::btl::sm
