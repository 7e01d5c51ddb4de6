#include <algorithm>

#include <weft/framework/error.hpp>
#include <weft/progress/fence.hpp>

#include "path.hpp"

namespace weft::btl::sm {
namespace {

/// Each piece costs the reader two cache misses, and the first delays its start, so pieces grow with the message.
constexpr std::size_t piece_for(std::size_t payload_size) noexcept {
  if (payload_size <= 24_KiB) return payload_size;
  return payload_size <= 64_KiB ? 16_KiB : payload_size <= 512_KiB ? 32_KiB : chunk_size;
}

/// In a burst, each end asks for this many slots at a time, from the third record on. Reaching further ahead would take
/// lines that the other end is still using.
constexpr std::size_t look_ahead = 16;

enum class Use : bool { reading, writing };

/// Asks for all the lines of a short payload at once; copying it would miss them a few at a time. A long copy streams.
template <Use use>
void prefetch_short(Bytes payload) noexcept {
  if (payload.size() > 2_KiB) return;
  for (std::size_t at = 0; at < payload.size(); at += line_size) __builtin_prefetch(&payload[at], use == Use::writing);
}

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
      memory_(address.file.process, local.kernel_copy),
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
  constexpr std::size_t inline_lines = 2;
  const std::size_t prefix = sizeof(Mark) + header_size;
  const auto has_room = [&](std::size_t lines) {
    if (!writer_.has_room(lines)) writer_.refresh();
    return writer_.has_room(lines);
  };
  std::size_t size = piece_for(payload_size);
  if (size > 0 && lines_for(prefix + size) > inline_lines) {
    if (!has_room(lines_for(prefix))) return refuse();
    if (const auto shuttle = shuttles_.room()) {
      const auto [place, room] = *shuttle;
      size = std::min(size, room);
      return offer_at(place, header_size, size, size == payload_size || room - size < line_size);
    }
    const Pool::Supply supply = local_.pool.prepare(client_, size);
    if (supply == Pool::Supply::ready) return offer_at({local_.pool.next(), false}, header_size, size, false);
    if (supply == Pool::Supply::over_share) return refuse();
    size = std::min(size, max_record_lines * line_size - prefix);  // slower, but no peer waits for another
  }
  return has_room(lines_for(prefix + size)) ? offer(prefix + size, header_size, size) : refuse();
}

[[gnu::always_inline]] inline Room SharedPath::offer(std::size_t record_size, std::size_t header_size,
                                                     std::size_t payload_size) noexcept {
  const bool in_baton = holds_baton_ && record_size <= line_size;
  const bool in_one_slot = !in_baton && record_size <= slot_size && (burst_ > 0 || writer_.is_within_line());
  if (!in_baton && !in_one_slot && writer_.is_within_line()) [[unlikely]] {
    writer_.end_line();
  }
  const Mark mark(writer_.position(), writes_upward_, header_size, payload_size);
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
  if (place.offset < pool_size) prefetch_short<Use::writing>(payload);
  return {Outcome::done, header, payload};
}

Room SharedPath::refuse() noexcept {
  refused_ = true;
  read_when_refused_ = writer_.read();
  return {Outcome::retry};
}

void SharedPath::commit() {
  writer_.publish(*first_, mark_, slots_);
  holds_baton_ &= slots_ != 0;
  if (++burst_ % (look_ahead / 2) == 3) [[unlikely]] {
    writer_.claim_ahead(look_ahead);
  }
  if (mark_.is_placed()) take_place();
  if (!load_after_store(writer_.ring().watched, needs_fence_)) [[unlikely]] {
    knock();
  }
}

[[gnu::noinline]] void SharedPath::take_place() noexcept {
  if (mark_.place().offset >= pool_size) return shuttles_.fill(mark_.payload_size(), mark_.hands_over());
  local_.pool.take(client_, mark_.payload_size(), writer_.written());

  constexpr std::uint32_t answers_for_a_shuttle = 4;
  const bool earned = std::exchange(answering_, false) && ++answers_ == answers_for_a_shuttle;
  if (earned && local_.shuttles_given < shuttles)
    shuttles_.take({pool_size + local_.shuttles_given++ * shuttle_size, false});
}

inline Bytes SharedPath::payload_at(Mark mark) {
  const auto [offset, is_readers] = mark.place();
  if (offset + mark.payload_size() > sizeof(Home::payloads)) throw_overwritten(peer_);
  const Bytes payload{(is_readers ? local_.home : peer_home_).as<Home>().payloads.data() + offset, mark.payload_size()};
  prefetch_short<Use::reading>(payload);
  answering_ = true;
  return payload;
}

std::size_t SharedPath::drain(Receiver& receiver) {
  burst_ = 0;
  std::size_t fragments = 0;
  while (fragments < ring_slots) {
    // The ring first: if it shows a record, then a baton that was written before that record shows too.
    Slot* slot = &reader_.next();
    Mark mark = slot->mark.load(std::memory_order_acquire);
    const bool in_baton = baton_has_come();
    if (in_baton) {
      slot = &baton_;
      mark = baton_.mark.load(std::memory_order_relaxed);
    } else if (!reader_.is_next(mark)) {
      break;
    } else if (mark.header_size() == 0) {
      reader_.skip();
      continue;
    }

    const Bytes header{slot->body(), mark.header_size()};
    const Bytes payload =
        mark.is_placed() ? payload_at(mark) : Bytes{header.data() + header.size(), mark.payload_size()};
    const std::size_t lines = lines_for(sizeof(Mark) + header.size() + (mark.is_placed() ? 0 : payload.size()));
    if (lines > max_record_lines) throw_overwritten(peer_);
    receiver.arrived(peer_, header, payload);

    if (mark.hands_over()) shuttles_.take({mark.place().offset, !mark.place().is_readers});
    if (++fragments % look_ahead == 2) reader_.read_ahead(look_ahead / 2);
    holds_baton_ |= in_baton;
    reader_.advance(in_baton ? 0 : mark.takes_one_slot() ? 1 : 2 * lines);
    if (payload.size() >= 8_KiB && reader_.release(needs_fence_)) wake_peer();
  }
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
