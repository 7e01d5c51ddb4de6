#include <algorithm>

#include <weft/core/long_copy.hpp>
#include <weft/framework/error.hpp>
#include <weft/progress/fence.hpp>
#include <weft/progress/reticence.hpp>

#include "path.hpp"

namespace weft::btl::sm {
namespace {

/// In a burst, each end asks for this many slots at a time, from the third record on. Reaching further ahead would take
/// lines that the other end is still using.
constexpr std::size_t look_ahead = 16;

/// Asks for all the lines of a short payload at once; copying it would miss them a few at a time. A long copy streams.
template <Intent intent>
void prefetch_short(Bytes payload) noexcept {
  if (payload.size() <= 2_KiB) prefetch<intent>(payload.data(), payload.size());
}

/// A header of more than a line tells where a payload can be fetched.
bool brings_much(Mark mark) noexcept { return mark.payload_size() >= long_payload || mark.header_size() > line_size; }

[[noreturn]] void throw_overwritten(Peer peer) {
  throw Error("the memory shared with rank {} has been overwritten", peer);
}

}  // namespace

Local::Local(Peer own_rank, Peer ranks, bool may_copy_through_kernel)
    : rank(own_rank),
      kernel_copy(may_copy_through_kernel),
      file("weft-sm", pair_offset(ranks)),
      home(file.map(0, sizeof(Home))),
      address{host::Neighbourhood::of_this_process(), file.address(), doorbell.address(),
              progress::enable_heavy_fence(progress::FenceScope::processes)} {}

SharedPath::SharedPath(Local& local, Peer peer, const Address& address, const Traits& declared)
    : SharedPath(local, peer, address, declared, host::SharedFile(address.file)) {}

SharedPath::SharedPath(Local& local, Peer peer, const Address& address, const Traits& declared,
                       const host::SharedFile& file)
    : Path(declared),
      local_(local),
      peer_(peer),
      address_(address),
      peer_home_(file.map(0, sizeof(Home))),
      pair_((local.rank < peer ? local.file : file).map(pair_offset(std::max(local.rank, peer)), sizeof(Pair))),
      baton_(pair_.as<Pair>().baton.front()),
      writer_(local.rank < peer ? pair_.as<Pair>().upward : pair_.as<Pair>().downward),
      reader_(local.rank < peer ? pair_.as<Pair>().downward : pair_.as<Pair>().upward),
      memory_(address.file.process, local.kernel_copy, {writer_.ring().mapped_misses, reader_.ring().mapped_misses}),
      writes_upward_(local.rank < peer),
      holds_baton_(local.rank < peer),
      needs_fence_(local.address.heavy_fence == 0 || address.heavy_fence == 0) {}

Room SharedPath::reserve(std::size_t header_size, std::size_t payload_size) {
  if (payload_size > line_size || sizeof(Mark) + header_size + payload_size > line_size || !writer_.has_room(1)) {
    return reserve_larger(header_size, payload_size);
  }
  return offer(sizeof(Mark) + header_size + payload_size, header_size, payload_size);
}

[[gnu::noinline]] Room SharedPath::reserve_larger(std::size_t header_size, std::size_t payload_size) {
  // On processors that loop, memcpy visits lines twice beyond this size, and a polling reader takes them in between.
  const bool is_copied_in_order = copy_style == CopyStyle::string || payload_size <= 256;
  const std::size_t inline_lines = rhythm_.burst() == 0 && is_copied_in_order ? short_record_lines : 2;
  const std::size_t prefix = sizeof(Mark) + header_size;
  const auto has_room = [&](std::size_t lines) {
    if (!writer_.has_room(lines)) writer_.refresh();
    return writer_.has_room(lines);
  };
  std::size_t size = rhythm_.piece_for(payload_size);
  if (size > 0 && lines_for(prefix + size) > inline_lines) {
    if (!has_room(lines_for(prefix)) || (rhythm_.has_written_a_turn() && has_arrival())) return refuse();
    asked_for_ = payload_size;
    if (const auto shuttle = shuttles_.room(payload_size)) {
      const auto [place, room] = *shuttle;
      size = std::min(size, room);
      return offer_at(place, header_size, size, size == payload_size || room - size < line_size);
    }
    const Pool::Supply supply = local_.pool.prepare(client_, size, payload_size);
    if (supply == Pool::Supply::ready) return offer_at({local_.pool.next(), false}, header_size, size, false);
    if (supply == Pool::Supply::over_share) return refuse();
    size = std::min(size, max_record_lines * line_size - prefix);  // slower, but no peer waits for another
  }
  if (!has_room(lines_for(prefix + size))) return refuse();
  if (rhythm_.burst() == 0)
    prefetch_short<Intent::writing>({reinterpret_cast<std::byte*>(&writer_.next()), prefix + size});
  return offer(prefix + size, header_size, size);
}

[[gnu::always_inline]] inline Room SharedPath::offer(std::size_t record_size, std::size_t header_size,
                                                     std::size_t payload_size) noexcept {
  const bool in_baton = holds_baton_ && rhythm_.alternates() && record_size <= line_size;
  const bool in_one_slot = !in_baton && record_size <= slot_size && (rhythm_.burst() > 0 || writer_.is_within_line());
  if (!in_baton && !in_one_slot && writer_.is_within_line()) [[unlikely]] {
    writer_.end_line();
  }
  const Mark mark(writer_.position(), signature_, header_size, payload_size);
  mark_ = in_one_slot ? mark.in_one_slot() : mark;
  slots_ = in_baton ? 0 : in_one_slot ? 1 : 2 * lines_for(record_size);
  first_ = in_baton ? &baton_ : &writer_.next();
  std::byte* body = first_->body();
  return {Outcome::done, body, {body + header_size, payload_size}};
}

inline Room SharedPath::offer_at(Place place, std::size_t header_size, std::size_t payload_size,
                                 bool hands_over) noexcept {
  std::byte* header = offer(sizeof(Mark) + header_size, header_size, payload_size).header;
  mark_ = mark_.placed(place, hands_over);
  const WritableBytes payload{&(place.is_readers ? peer_home_ : local_.home).as<Home>().payloads[place.offset],
                              payload_size};
  if (place.offset < pool_size) prefetch_short<Intent::writing>(payload);
  return {Outcome::done, header, payload};
}

Room SharedPath::refuse() noexcept {
  refused_ = true;
  rhythm_.was_refused();
  read_when_refused_ = writer_.read();
  return {Outcome::retry};
}

void SharedPath::commit() {
  writer_.publish(*first_, mark_, slots_);
  if (slots_ == 0) {
    holds_baton_ = false;
    progress::expect_answer_in_place();
  }
  rhythm_.wrote();
  if (rhythm_.burst() % (look_ahead / 2) == 3) [[unlikely]] {
    writer_.take_ahead(look_ahead);
  }
  if (mark_.is_placed()) take_place();
  if (!load_after_store(writer_.ring().watched, needs_fence_)) [[unlikely]] {
    knock();
  }
}

[[gnu::noinline]] void SharedPath::take_place() noexcept {
  const std::size_t size = mark_.payload_size();
  if (size >= long_payload) rhythm_.wrote_long(size, size == asked_for_);
  if (mark_.place().offset >= pool_size) return shuttles_.fill(size, mark_.hands_over());
  local_.pool.take(client_, size, writer_.written());
}

inline void SharedPath::hand_over_placed(Receiver& receiver, Bytes header, Mark mark) {
  const auto [offset, is_readers] = mark.place();
  const std::size_t size = mark.payload_size();
  if (offset + size > payloads_size) throw_overwritten(peer_);
  const WritableBytes payload{(is_readers ? local_.home : peer_home_).as<Home>().payloads.data() + offset, size};
  prefetch_short<Intent::reading>(payload);
  if (size >= long_payload) rhythm_.read_long(size, mark.crossed(writer_.written()));
  if (offset >= pool_size) return receiver.arrived(peer_, header, payload);
  shuttles_.read_from_pool(size);
  const LastReading reading(payload);
  receiver.arrived(peer_, header, payload);
}

[[gnu::always_inline]] inline void SharedPath::hand_over(Receiver& receiver, Slot& slot, Mark mark) {
  const Bytes header{slot.body(), mark.header_size()};
  const std::size_t lines = lines_for(sizeof(Mark) + header.size() + (mark.is_placed() ? 0 : mark.payload_size()));
  if (lines > max_record_lines) throw_overwritten(peer_);
  if (mark.is_placed()) {
    hand_over_placed(receiver, header, mark);
  } else {
    receiver.arrived(peer_, header, {header.data() + header.size(), mark.payload_size()});
  }

  const bool in_baton = &slot == &baton_;
  holds_baton_ |= in_baton;
  reader_.expect(lines);
  reader_.advance(in_baton ? 0 : mark.takes_one_slot() ? 1 : 2 * lines);
  if (!mark.is_placed()) return;
  if (mark.hands_over()) shuttles_.take({mark.place().offset, !mark.place().is_readers}, mark.payload_size());
  if (mark.payload_size() >= 8_KiB && reader_.release(needs_fence_)) wake_peer();
}

/// Whether a long payload is better left for a receive that may soon be posted.
[[gnu::noinline]] bool SharedPath::should_leave_payload() {
  constexpr std::chrono::microseconds patience(200);
  if (local_.foresight->expects_from(peer_)) {
    unexpected_since_.reset();
    return false;
  }
  const progress::Clock::time_point now = progress::Clock::now();
  if (!unexpected_since_) unexpected_since_ = now;
  return now - *unexpected_since_ < patience;
}

std::size_t SharedPath::drain(Receiver& receiver) {
  const bool expects_answer = rhythm_.expects_answer();
  rhythm_.began_reading();
  std::size_t fragments = 0;
  while (fragments < ring_slots) {
    // The ring first: if it shows a record, then a baton that was written before that record shows too.
    Slot* slot = &reader_.next();
    Mark mark = slot->mark.load(std::memory_order_acquire);
    if (baton_has_come()) {
      slot = &baton_;
      mark = baton_.mark.load(std::memory_order_relaxed);
    } else if (!reader_.is_next(mark)) {
      break;
    } else if (mark.header_size() == 0) {
      reader_.skip();
      continue;
    }

    if (local_.foresight != nullptr && brings_much(mark) && should_leave_payload()) break;
    if (fragments == 0) {
      rhythm_.read(mark.crossed(writer_.written()));
    } else if (brings_much(mark) && (rhythm_.has_read_a_turn() || progress::wait_is_over())) {
      break;  // a caller that is done may post this payload's receive next, which saves a copy
    }
    hand_over(receiver, *slot, mark);
    if (++fragments % look_ahead == 2) reader_.read_ahead(look_ahead / 2);
    if (fragments == 1 && expects_answer && progress::wait_is_over()) break;  // looking further would be a cache miss
  }
  if (fragments > 2 && copy_style == CopyStyle::loop) reader_.claim_read();
  rhythm_.ended_reading();
  signature_ = {writes_upward_, reader_.read()};
  if (reader_.release(needs_fence_)) wake_peer();
  return fragments;
}

[[gnu::noinline]] void SharedPath::knock() noexcept {
  Home& home = peer_home_.as<Home>();
  home.knockers[local_.rank / 64].fetch_or(std::uint64_t{1} << local_.rank % 64);
  home.knocked.store(true);
  wake_peer();
}

void SharedPath::wake_peer() noexcept {
  Home& home = peer_home_.as<Home>();
  if (home.asleep.load() && home.asleep.exchange(false)) local_.doorbell.ring(address_.doorbell);
}

bool SharedPath::ask_for_room() noexcept {
  if (refused_) writer_.ring().room_wanted.store(true);
  return refused_;
}

bool SharedPath::room_has_come() noexcept {
  if (!refused_ || writer_.ring().records_read.load() == read_when_refused_) return false;
  refused_ = false;
  return true;
}

bool SharedPath::peer_has_ended() const noexcept { return host::has_ended(address_.file.process); }

}  // namespace weft::btl::sm
