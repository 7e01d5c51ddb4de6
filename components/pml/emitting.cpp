// The sender's side of the link: turns what waits for a peer into fragments and puts, for as long as there is room.
#include <algorithm>

#include <weft/datatype/convertor.hpp>
#include <weft/pml/outbox.hpp>

namespace weft::pml {

using btl::Outcome;
using Stage = Outgoing::Stage;

namespace {

constexpr std::size_t put_size = 1_MiB;

[[gnu::always_inline]] inline bool emit_bare(Link& link, Traffic traffic, Bytes header) {
  const btl::Room room = link.reserve(traffic, header.size(), 0);
  if (room.outcome != Outcome::done) return false;
  wire::copy_by_words(room.header, header);
  link.commit(traffic, room);
  return true;
}

bool emit_control(Link& link, const wire::MaybeKeyed<wire::Control>& control) {
  const wire::Type type = control.header.common.type;
  return emit_bare(link, type == wire::Type::withdraw || type == wire::Type::credit ? Traffic::ordered : Traffic::loose,
                   control.bytes());
}

enum class Emitted : std::uint8_t { nothing, fragment, too_large };

/// Sends `header` with the next piece of the send's range, by whichever start suits its size. With `all_or_nothing`
/// the piece has to be the whole rest.
Emitted emit_piece(Outgoing& send, Traffic traffic, WritableBytes header, bool all_or_nothing = false) {
  Link& link = send.remote.link();
  const std::size_t rest = send.end - send.offset;
  const std::size_t in_place = std::min(rest, link.traits().max_payload);
  if (in_place >= link.traits().in_place_from && send.data.contiguous()) {
    if (all_or_nothing && in_place < rest) return Emitted::too_large;
    const Outcome outcome = link.send(traffic, header, {send.data.data() + send.offset, in_place}, send);
    if (!is_accepted(outcome)) return Emitted::nothing;
    send.posted += outcome == Outcome::posted ? 1 : 0;
    send.offset += in_place;
    return Emitted::fragment;
  }
  const auto sharing = link.traits().shared_memory ? send.remote.sharing : datatype::Sharing::this_core;
  const bool may_overlap = !send.data.contiguous() && sharing == datatype::Sharing::other_core;
  const btl::Room room = link.reserve(traffic, header.size(), may_overlap ? piece_to_overlap(send.data, rest) : rest);
  if (room.outcome != Outcome::done) return Emitted::nothing;
  if (all_or_nothing && room.payload.size() < rest) return Emitted::too_large;
  datatype::pack(send.data, send.offset, room.payload, sharing);
  wire::copy_by_words(room.header, header);
  link.commit(traffic, room);
  send.offset += room.payload.size();
  return Emitted::fragment;
}

template <class Header>
WritableBytes writable(Header& header, std::size_t size = sizeof(Header)) noexcept {
  return {reinterpret_cast<std::byte*>(&header), size};
}

bool emit_first(Outgoing& send) {
  if (send.flags == 0) {
    wire::Whole whole{.envelope = send.envelope};
    const Emitted emitted = emit_piece(send, Traffic::ordered, writable(whole), true);
    if (emitted != Emitted::too_large) return emitted == Emitted::fragment;
  }
  wire::MaybeKeyed<wire::Opening> opening;
  opening.header = {{}, send.envelope, send.data.size(), send.ticket};
  wire::write(writable(opening).data(), wire::Type::opening, send.flags, send.rail);
  if (send.is(wire::keyed)) opening.key = send.exposure->key;
  if (emit_piece(send, Traffic::ordered, writable(opening, opening.bytes().size())) == Emitted::nothing) return false;
  if (send.is(wire::rendezvous)) {
    send.remote.credit += static_cast<std::int64_t>(send.end - send.offset);
    send.end = send.offset;
  }
  return true;
}

bool emit_data(Outgoing& send) {
  wire::Data data{.receiver = send.receiver, .offset = send.offset};
  return emit_piece(send, Traffic::loose, writable(data)) == Emitted::fragment;
}

}  // namespace

void Outbox::send_control(Remote& to, const wire::Control& control, const btl::Key* key) {
  if (to.failure) return;
  wire::MaybeKeyed<wire::Control> frame;
  frame.header = control;
  if (key != nullptr) {
    frame.header.common.flags |= wire::keyed;
    frame.key = *key;
  }
  if (to.controls.empty() && emit_control(to.link(), frame)) return;
  to.controls.push_back(frame);
  review(to);
}

void Outbox::send_done(Remote& to, wire::Ticket ticket) {
  const wire::Done done{.sender = ticket};
  if (to.failure || !to.controls.empty() || !emit_bare(to.link(), Traffic::loose, bytes_of(done))) {
    send_control(to, {done.common, ticket});
  }
}

std::size_t Outbox::pump(Remote& remote) {
  std::size_t emitted = 0;
  for (; !remote.controls.empty() && emit_control(remote.link(), remote.controls.front()); ++emitted) {
    remote.controls.pop_front();
  }
  while (!remote.queue.empty() && emit_ordered(remote.queue.front())) ++emitted;
  while (!remote.streams.empty()) {
    Outgoing& send = remote.streams.front();
    if (!(send.target != nullptr ? emit_put(send) : emit_data(send))) break;
    ++emitted;
    if (tap_ != nullptr) tap_->emitted(send);
    if (send.offset < send.end) continue;
    move(send, Stage::none);
    if (send.target != nullptr) end_put(send);
    settle(send);
  }
  if (emitted > 0) remote.blocked_since.reset();
  return emitted;
}

bool Outbox::emit_ordered(Outgoing& send) {
  wire::Continuation continuation;
  if (send.opened ? emit_piece(send, Traffic::ordered, writable(continuation)) == Emitted::nothing
                  : !emit_first(send)) {
    return false;
  }
  send.opened = true;
  if (tap_ != nullptr) tap_->emitted(send);
  if (send.offset == send.end) {
    move(send, Stage::none);
    if (send.withdrawing) send_control(send.remote, {{wire::Type::withdraw}, send.ticket});
    settle(send);
  }
  return true;
}

bool Outbox::emit_put(Outgoing& send) {
  const Bytes piece{send.data.data() + send.offset, std::min(send.end - send.offset, put_size)};
  btl::Path* path = send.remote.link().remote_rail(send.rail);
  const Outcome outcome = path == nullptr ? Outcome::failed : path->put(piece, *send.target, send.offset, send);
  if (outcome == Outcome::retry) return false;
  send.posted += outcome == Outcome::posted ? 1 : 0;
  send.put_failed |= outcome == Outcome::failed;
  send.offset = send.put_failed ? send.end : send.offset + piece.size();
  return true;
}

/// Once every piece has ended, tells the receiver, or starts the range again as fragments.
void Outbox::end_put(Outgoing& send) {
  if (send.stage != Stage::none || send.posted > 0) return;
  send.target.reset();
  if (send.put_failed) {
    send.offset = send.begin;
    move(send, Stage::streaming);
  } else {
    send_control(send.remote, {{wire::Type::placed}, send.ticket, send.receiver, send.begin, send.end - send.begin});
  }
}

}  // namespace weft::pml
