#include <span>
#include <utility>

#include <weft/pml/calls.hpp>

#include "board.hpp"

namespace weft::collective::sm {
namespace {

/// How often a rank with a core of its own looks for a note before it also starts polling for messages.
constexpr unsigned eager_spins = 1000;

}  // namespace

// Either the writer of an awaited word sees the announcement, or the engine, which looks at every waiter's condition
// once more after this, sees the word.
progress::Clock::duration Porter::prepare_to_sleep() {
  for (Board& board : boards) board.announce_sleep();
  if (!boards.empty() && has_heavy_fence_) progress::heavy_fence(progress::FenceScope::processes);
  return forever;
}

void Porter::woke() {
  for (Board& board : boards) board.announce_waking();
  doorbell_.clear();
}

Board::Board(host::Mapping memory, const Group& members, int rank, Porter& porter)
    : memory_(std::move(memory)),
      header_(memory_.as<Header>()),
      lanes_(reinterpret_cast<Lane*>(memory_.data() + sizeof(Header))),
      own_(lanes_[rank]),
      rings_(memory_.data() + rings_offset(members.size())),
      rank_(rank),
      size_(members.size()),
      spins_(progress::crowded() ? 0 : eager_spins),
      members_(&members),
      porter_(porter) {
  own_.doorbell = porter.doorbell().address();
  own_.finished.store(call_);
}

void Board::await_patiently(int writer, const std::atomic<Stamp>& word, Stamp due) {
  const auto has_come = [&] { return !is_before(word.load(std::memory_order_acquire), due); };
  const auto failure = [&] { return has_slept_ ? pml::selected->failure_of(members_->world_rank(writer)) : nullptr; };
  awaited_ = writer;
  has_slept_ = false;
  porter_.boards.push_back(*this);
  progress::wait_until([&] { return has_come() || failure() != nullptr; });
  porter_.boards.erase(porter_.boards.iterator_to(*this));
  announce_waking();
  if (!has_come()) throw MpiError(*failure());
}

void Board::await_release(Stamp stamp) {
  Stamp slowest = call_ + one_call;
  for (int reader = 0; reader < size_; ++reader) {
    if (reader == rank_) continue;
    await(reader, lanes_[reader].finished, stamp + 1);
    const Stamp finished = lanes_[reader].finished.load(std::memory_order_acquire);
    if (is_before(finished, slowest)) slowest = finished;
  }
  released_ = slowest;
}

std::uint32_t Board::reserve_in_ring(Stamp stamp, std::size_t size) {
  const auto length = static_cast<std::uint32_t>((size + apart - 1) / apart * apart);
  const auto lease = [&](std::uint32_t begin) {
    leases_.push_back({stamp, begin, begin + length});
    return begin;
  };
  for (;; await_release(leases_.front().stamp)) {
    end_leases();
    if (leases_.empty()) return lease(0);
    const std::uint32_t oldest = leases_.front().begin;
    const std::uint32_t next = leases_.back().end;
    if (next <= oldest) {
      if (next + length <= oldest) return lease(next);
    } else if (next + length > ring_size || (leases_.size() == 1 && oldest >= 3 * length)) {
      if (length <= oldest) return lease(0);  // turning early keeps the calls within the cache
    } else {
      return lease(next);
    }
  }
}

void Board::announce_sleep() noexcept {
  own_.awaited.store(awaited_ + 1);
  if (!std::exchange(announced_, true)) header_.sleepers.fetch_add(1);
  has_slept_ = true;
}

void Board::announce_waking() noexcept {
  if (!std::exchange(announced_, false)) return;
  own_.awaited.store(0);
  header_.sleepers.fetch_sub(1);
}

void Board::ring_for_sleepers() noexcept {
  for (Lane& lane : std::span(lanes_, size_)) {
    std::int32_t awaits_this_rank = rank_ + 1;
    if (lane.awaited.load() == awaits_this_rank && lane.awaited.compare_exchange_strong(awaits_this_rank, 0)) {
      porter_.doorbell().ring(lane.doorbell);
    }
  }
}

}  // namespace weft::collective::sm
