#include <algorithm>

#include <weft/datatype/convertor.hpp>
#include <weft/pml/outbox.hpp>

namespace weft::pml {

using btl::Outcome;
using progress::Clock;
using request::Kind;
using Stage = Outgoing::Stage;

namespace {

/// A receiver that makes no room for this long is taken to be computing.
constexpr Clock::duration receiver_patience = std::chrono::microseconds(50);
constexpr std::size_t put_size = 1_MiB;
/// From this size on, one copy through a mapping makes up for the answers that it needs.
constexpr std::size_t least_mapped_size = 32_KiB;

bool emit_bare(Link& link, Traffic traffic, Bytes header) {
  const btl::Room room = link.reserve(traffic, header.size(), 0);
  if (room.outcome != Outcome::done) return false;
  copy_bytes(room.header, header.data(), header.size());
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
  const btl::Room room = link.reserve(traffic, header.size(), rest);
  if (room.outcome != Outcome::done) return Emitted::nothing;
  if (all_or_nothing && room.payload.size() < rest) return Emitted::too_large;
  datatype::pack(send.data, send.offset, room.payload,
                 link.traits().shared_memory ? datatype::Sharing::other_core : datatype::Sharing::this_core);
  copy_bytes(room.header, header.data(), header.size());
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
  opening.header = {{wire::Type::opening, send.flags, send.rail}, send.envelope, send.data.size(), send.ticket};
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

std::int64_t cost_of(const Outgoing& send) noexcept {
  return static_cast<std::int64_t>(wire::cost_of(send.flags, send.data.size(), send.end));
}

bool can_relieve(const Remote& remote) noexcept { return !remote.queue.empty() && !remote.queue.back().relieved; }

void keep_in(Outgoing& send, WritableBytes memory) noexcept {
  datatype::pack(send.data, 0, memory);
  send.data = datatype::Buffer::of_bytes(memory.data(), memory.size());
}

}  // namespace

void Outgoing::completed(bool succeeded) {
  --posted;
  if (target != nullptr) {
    put_failed |= !succeeded;
    outbox.end_put(*this);
    outbox.review(remote);
  } else if (!succeeded && request != nullptr) {
    request->mark_failed(remote.failure.value_or(
        MpiError(ErrorClass::other, "the connection to rank {} broke during a send", remote.peer)));
  }
  outbox.settle(*this);
}

void Outbox::admit(Remote& remote, std::size_t credit) const noexcept {
  const btl::Traits& traits = remote.link().traits();
  remote.credit = static_cast<std::int64_t>(credit);
  if (tap_ != nullptr) return;  // observed sends all come this way
  remote.inline_below = std::min({traits.eager_limit + 1, traits.in_place_from, wire::max_eager_size});
}

void Outbox::send(Remote& to, Request& request) {
  Outgoing& send = tickets_.make(*this, to, request);
  ++sends_;
  network_sends_ += to.link().traits().shared_memory ? 0 : 1;
  request.transfer() = &send;
  if (tap_ != nullptr) tap_->queued(send);
  if (request.kind() == Kind::buffered_send) {
    keep_in(send,
            send.buffered.emplace(request::BufferedSpace::for_send(*request.context()), send.data.size()).bytes());
    request.complete_for_user();
  } else if (request.kind() == Kind::synchronous_send) {
    send.flags = wire::synchronous;
  }
  move(send, Stage::unfunded);
  fund(to);
  // Behind a backlog, the next poll is soon enough, and a burst of sends does not try the link once for each.
  if (!to.backlogged) pump(to);
  review(to);
  ask_for_polls();
}

void Outbox::cancel(Outgoing& send) {
  Remote& remote = send.remote;
  if (!send.opened) {
    if (send.stage == Stage::queued) remote.credit += cost_of(send);
    send.request->mark_cancelled();
    send.awaits_answer = false;
    move(send, Stage::none);
    settle(send);
    fund(remote);
    review(remote);
  } else if (send.awaits_answer && !send.pulled && !std::exchange(send.withdrawing, true)) {
    send.request->reopen();
    if (send.stage == Stage::none) send_control(remote, {{wire::Type::withdraw}, send.ticket});
  }
}

void Outbox::detach(Outgoing& send) noexcept { std::exchange(send.request, nullptr)->complete_for_pml(); }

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

void Outbox::on_pull(Remote& from, const wire::Control& pull, Bytes header) {
  Outgoing* send = tickets_.find(pull.sender, from);
  wire::require(send != nullptr && send->is(wire::rendezvous) && send->opened && send->stage == Stage::none &&
                    send->awaits_answer,
                "it asked for a message that is not on offer");
  const std::size_t size = send->data.size();
  wire::require(pull.offset < size && pull.length > 0 && pull.length <= size - pull.offset,
                "it asked for bytes outside a message");
  if ((pull.common.flags & wire::keyed) != 0 && send->data.contiguous() && send->posted == 0) {
    send->target = std::make_unique<btl::Key>(wire::read<btl::Key>(header, sizeof pull));
  }
  send->receiver = pull.receiver;
  send->begin = send->offset = pull.offset;
  send->end = pull.offset + pull.length;
  send->pulled = true;
  send->awaits_answer = send->is(wire::keyed);  // the receiver may be reading the buffer until it says otherwise
  move(*send, Stage::streaming);
  pump(from);
  review(from);
}

void Outbox::on_done(Remote& from, const wire::Control& done) {
  Outgoing* send = tickets_.find(done.sender, from);
  wire::require(send != nullptr && send->opened && send->awaits_answer, "it answered a message that awaits no answer");
  send->awaits_answer = false;
  if (send->stage == Stage::streaming) move(*send, Stage::none);  // the receiver has fetched the rest itself
  settle(*send);
  review(from);
}

void Outbox::on_withdrawn(Remote& from, const wire::Control& withdrawn) {
  Outgoing* send = tickets_.find(withdrawn.sender, from);
  wire::require(send != nullptr && send->withdrawing, "it dropped a message that was not withdrawn");
  if (send->request != nullptr) send->request->mark_cancelled();
  on_done(from, withdrawn);
}

void Outbox::on_credit(Remote& from, const wire::Control& credit) {
  wire::require(credit.length <= 1_GiB * 1024, "it gave more credit than can have been spent");
  from.credit += static_cast<std::int64_t>(credit.length);
  from.refused = credit.length == 0;
  fund(from);
  review(from);
}

void Outbox::abandon(Remote& remote) {
  remote.controls.clear();
  tickets_.for_each([&](Outgoing& send) {
    if (&send.remote != &remote) return;
    if (send.request != nullptr) send.request->mark_failed(*remote.failure);
    send.awaits_answer = false;
    send.target.reset();
    move(send, Stage::none);
    settle(send);
  });
  review(remote);
}

std::size_t Outbox::poll() {
  std::size_t events = 0;
  for (auto next = backlogged_.begin(); next != backlogged_.end();) {
    Remote& remote = *next++;
    const std::size_t sends = sends_;
    const std::size_t emitted = pump(remote);
    if (emitted == 0 && can_relieve(remote)) {
      const Clock::time_point now = Clock::now();
      if (!remote.blocked_since) remote.blocked_since = now;
      if (now - *remote.blocked_since >= receiver_patience) {
        relieve(remote);
        ++events;
      }
    }
    events += emitted + (sends - sends_);
    review(remote);
  }
  ask_for_polls();
  return events;
}

Clock::duration Outbox::patience() const noexcept {
  return std::ranges::any_of(backlogged_, can_relieve) ? receiver_patience : progress::Source::forever;
}

List<Outgoing>& Outbox::list_for(Remote& remote, Stage stage) noexcept {
  return stage == Stage::unfunded ? remote.unfunded : stage == Stage::queued ? remote.queue : remote.streams;
}

void Outbox::move(Outgoing& send, Stage stage) noexcept {
  if (send.stage != Stage::none) list_for(send.remote, send.stage).erase(List<Outgoing>::s_iterator_to(send));
  if (stage != Stage::none) list_for(send.remote, stage).push_back(send);
  send.stage = stage;
}

// Out of credit, a send waits for the receiver's word. Going by rendezvous at once would deadlock programs that lean on
// buffering whenever credit happened to be on its way.
void Outbox::fund(Remote& remote) {
  while (!remote.unfunded.empty() && (remote.credit > 0 || remote.refused)) {
    Outgoing& send = remote.unfunded.front();
    choose_protocol(send);
    remote.credit -= cost_of(send);
    move(send, Stage::queued);
  }
}

void Outbox::choose_protocol(Outgoing& send) {
  const btl::Traits& traits = send.remote.link().traits();
  const std::size_t size = send.data.size();
  const std::size_t eager_limit = std::min(traits.eager_limit, wire::max_eager_size);
  const bool has_credit = send.remote.credit > 0;
  const bool is_eager = has_credit && size <= eager_limit;
  if (size > eager_limit || (traits.shared_memory && size >= least_mapped_size)) offer_memory(send);

  if (is_eager && !send.is(wire::mapped)) {
    send.flags &= wire::synchronous;
    send.exposure.reset();
    send.end = size;
    send.awaits_answer = send.is(wire::synchronous);
    return;
  }
  send.flags |= wire::rendezvous | (is_eager && !send.is(wire::synchronous) ? wire::funded : 0);
  send.awaits_answer = true;
  // The first fragment's payload covers the time that the answer takes, unless the bytes will come a faster way.
  send.end = has_credit && !send.is(wire::mapped) && !send.is(wire::puts) ? eager_limit : 0;
}

void Outbox::offer_memory(Outgoing& send) const {
  if (!send.data.contiguous() || protocol_ == RemoteProtocol::none) return;
  send.rail = send.remote.link().next_remote_rail();
  btl::Path* path = send.remote.link().remote_rail(send.rail);
  if (path == nullptr) return;
  const bool preferred = path->traits.remote_access == btl::RemoteAccess::preferred;
  if (!preferred || protocol_ == RemoteProtocol::get)
    send.exposure = path->expose({send.data.data(), send.data.size()});
  if (send.exposure != nullptr) send.flags |= wire::keyed | (send.exposure->mapped ? wire::mapped : 0);
  if (preferred) send.flags |= wire::puts;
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

/// Brings a peer's place in the backlog, and its fast path, up to date with its lists.
void Outbox::review(Remote& remote) noexcept {
  const bool messages_wait = !remote.queue.empty() || !remote.unfunded.empty();
  const bool backlogged = messages_wait || !remote.streams.empty() || !remote.controls.empty();
  if (backlogged != std::exchange(remote.backlogged, backlogged)) {
    backlogged ? backlogged_.push_back(remote) : void(backlogged_.erase(backlogged_.iterator_to(remote)));
  }
  if (backlogged) progress::poll_within(remote.link().traits().shared_memory ? progress::soon : progress::prompt);
  if (messages_wait || remote.failure) {
    remote.inline_below = 0;
  } else {
    admit(remote, remote.credit);
  }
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

/// Copies the eager sends that wait for room, so that their callers need not. Credit bounds how much that is.
void Outbox::relieve(Remote& remote) {
  for (auto send = remote.queue.rbegin(); send != remote.queue.rend() && !send->relieved; ++send) {
    send->relieved = true;
    if (send->awaits_answer || send->buffered || send->posted > 0) continue;
    send->copy = BlockCache::Block(copies_, send->data.size());
    keep_in(*send, send->copy.bytes());
    std::exchange(send->request, nullptr)->complete();
  }
}

/// Ends a send if nothing is left of it.
void Outbox::settle(Outgoing& send) {
  if (send.stage != Stage::none || send.awaits_answer || send.posted > 0) return;
  if (tap_ != nullptr) tap_->settled(send);
  Request* request = send.request;
  --sends_;
  network_sends_ -= send.remote.link().traits().shared_memory ? 0 : 1;
  tickets_.recycle(send);
  if (request != nullptr) request->complete();
}

// Within a host the receiver can mostly help itself, so the helper's timer need not run as fast.
void Outbox::ask_for_polls() const noexcept {
  if (sends_ > 0) progress::poll_within(network_sends_ > 0 ? progress::prompt : progress::soon);
}

}  // namespace weft::pml
