#include <algorithm>
#include <span>
#include <utility>

#include <sched.h>

#include <weft/pml/calls.hpp>
#include <weft/progress/yielding.hpp>

#include "board.hpp"

namespace weft::collective::sm {
namespace {

/// How often a rank with a core of its own looks for a note before it also starts polling for messages.
constexpr unsigned eager_spins = 64;
/// How often one that shares its core yields before it does so.
constexpr int eager_turns = 2;
/// About as long as a few context switches.
constexpr unsigned last_arrival_spins = 16'000;
/// How often a rank polls for messages while it lets the others come first.
constexpr unsigned courteous_polls = 256;

}  // namespace

// Either the writer of an awaited word sees the announcement, or the engine, which looks at every waiter's condition
// once more after this, sees the word.
progress::Clock::duration Porter::prepare_to_sleep() {
  for (Board& board : boards) board.announce_sleep();
  if (boards.empty()) return forever;
  __sync_synchronize();  // the conditions are only acquire loads, which could otherwise pass the announcement
  if (has_heavy_fence_) progress::heavy_fence(progress::FenceScope::processes);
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
      ring_room_(members.size() == 2 ? ring_size - trays_per_ring * tray_size : ring_size),
      rank_(rank),
      size_(members.size()),
      spins_(progress::crowded() ? 0 : eager_spins),
      members_(&members),
      porter_(porter) {
  own_.doorbell = porter.doorbell().address();
  own_.finished.store(call_);
  for (std::uint32_t tray = ring_room_; tray < ring_size; tray += tray_size) trays_.push_back(rank * ring_size + tray);
}

bool Board::agree_to_open(bool have_all_joined) noexcept {
  Verdict none = Verdict::none;
  header_.verdict.compare_exchange_strong(none, have_all_joined ? Verdict::open : Verdict::closed);
  return header_.verdict.load() == Verdict::open;
}

bool Board::await_patiently(int writer, const std::function<bool()>& done) {
  for (int turns = is_crowded() ? eager_turns : 0; turns > 0; --turns) {
    progress::give_way();
    if (done()) return true;
  }
  const auto failure = [&] { return has_slept_ ? pml::selected->failure_of(members_->world_rank(writer)) : nullptr; };
  const auto has_left = [&] { return has_reached(lanes_[writer].finished, call_ + one_call); };
  awaited_ = writer;
  has_slept_ = false;
  porter_.boards.push_back(*this);
  progress::wait_until([&] { return done() || has_left() || failure() != nullptr; },
                       {.peer = members_->world_rank(writer)});
  porter_.boards.erase(porter_.boards.iterator_to(*this));
  announce_waking();
  if (done()) return true;
  if (has_left()) return false;
  throw MpiError(*failure());
}

void Board::throw_left(int writer) {
  throw MpiError(ErrorClass::count, "rank {} has left this call: it has a count of 0, or met an error", writer);
}

void Board::throw_other_purpose(int writer) {
  throw MpiError(ErrorClass::root, "the ranks' calls disagree: rank {} names another root, or another collective",
                 writer);
}

// The last rank to arrive on a core keeps it for a moment, since those that it would yield to are only waiting too.
// A core with n ranks then makes n - 1 switches in a call.
bool Board::take_turns(std::uint32_t step) noexcept {
  const Stamp due = call_ + step;
  const int cpu = sched_getcpu();
  const std::span lanes(lanes_, size_);
  const auto has_arrived = [&](const Lane& lane) {
    return &lane == &own_ || has_reached(lane.notes[slot(due)].stamp, due);
  };
  const auto needs_this_core = [&](const Lane& lane) {
    return lane.cpu.load(std::memory_order_relaxed) == cpu && !has_arrived(lane);
  };
  if (own_.cpu.load(std::memory_order_relaxed) != cpu) own_.cpu.store(cpu, std::memory_order_relaxed);
  for (int turns = eager_turns; std::ranges::any_of(lanes, needs_this_core); --turns) {
    if (turns == 0) return false;
    progress::give_way();
  }
  unsigned spins = last_arrival_spins;
  for (const Lane& lane : lanes) {
    while (spins > 0 && !has_arrived(lane)) --spins;
  }
  return spins > 0 && spins < last_arrival_spins;
}

void Board::let_others_come() {
  take_turns(0);
  unsigned polls = courteous_polls;
  for (int other = 0; other < size_; ++other) {
    for (; other != rank_ && polls > 0 && !has_posted(other); --polls) progress::poll_politely([] { return false; });
  }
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

std::uint32_t Board::find_room(Stamp stamp, std::size_t size) {
  if (!trays_.empty() && size <= tray_size) {
    const std::uint32_t tray = trays_.back();
    trays_.pop_back();
    return tray;
  }
  const auto length = static_cast<std::uint32_t>((size + apart - 1) / apart * apart);
  const auto lease = [&](std::uint32_t begin) {
    leases_.push_back({stamp, begin, begin + length});
    return static_cast<std::uint32_t>(rank_ * ring_size + begin);
  };
  for (;; await_release(leases_.front().stamp)) {
    end_leases();
    if (leases_.empty()) return lease(0);
    const std::uint32_t oldest = leases_.front().begin;
    const std::uint32_t next = leases_.back().end;
    const bool has_turned = next <= oldest;
    if (next + length <= (has_turned ? oldest : ring_room_)) return lease(next);
    if (!has_turned && length <= oldest) return lease(0);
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
