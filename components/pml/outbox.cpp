#include <algorithm>

#include <weft/datatype/convertor.hpp>
#include <weft/pml/outbox.hpp>

namespace weft::pml {

using progress::Clock;
using request::Kind;
using Stage = Outgoing::Stage;

namespace {

/// A receiver that makes no room for this long is taken to be computing.
constexpr Clock::duration receiver_patience = std::chrono::microseconds(50);
/// From this size on, one copy through a mapping makes up for the answers that it needs.
constexpr std::size_t least_mapped_size = 32_KiB;

std::int64_t cost_of(const Outgoing& send) noexcept {
  return static_cast<std::int64_t>(wire::cost_of(send.flags, send.data.size(), send.end));
}

/// Copying is worth it only once the wait has cost several times as much.
Clock::duration patience_for(const Outgoing& send) noexcept {
  return receiver_patience + std::chrono::nanoseconds(send.data.size());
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
  release_if_copied();
  outbox.settle(*this);
}

void Outgoing::release_if_copied() {
  if (copy.bytes().data() != nullptr && posted == 0 && request != nullptr) std::exchange(request, nullptr)->complete();
}

void Outbox::admit(Remote& remote, std::size_t credit) noexcept {
  remote.credit = static_cast<std::int64_t>(credit);
  review(remote);
}

void Outbox::send(Remote& to, Request& request) {
  Outgoing& send = tickets_.make(*this, to, request);
  ++to.transfers;
  set_busy(send, true);
  request.transfer() = &send;
  if (tap_ != nullptr) tap_->queued(send);
  if (request.kind() == Kind::buffered_send) {
    keep_in(send,
            send.buffered.emplace(request::BufferedSpace::for_send(*request.context()), send.data.size()).bytes());
    request.complete_for_user();
  } else if (request.kind() == Kind::synchronous_send) {
    send.flags = wire::synchronous;
  }
  to.unfunded.empty() && to.can_fund() ? fund(send) : move(send, Stage::unfunded);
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

void Outbox::on_pull(Remote& from, const wire::Control& pull, Bytes header) {
  Outgoing* send = tickets_.find(pull.sender, from);
  wire::require(send != nullptr && send->is(wire::rendezvous) && send->opened && send->stage == Stage::none &&
                    send->awaits_answer,
                "it asked for a message that is not on offer");
  const std::size_t size = send->data.size();
  wire::require(pull.offset < size && pull.length > 0 && pull.length <= size - pull.offset,
                "it asked for bytes outside a message");
  if ((pull.common.flags & wire::keyed) != 0 && send->data.contiguous() && send->posted == 0) {
    send->target = std::make_unique<btl::Key>(wire::read_key(header, sizeof pull));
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

void Outbox::on_done(Remote& from, wire::Ticket ticket) {
  Outgoing* send = tickets_.find(ticket, from);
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
  on_done(from, withdrawn.sender);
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
      if (now - *remote.blocked_since >= patience_for(remote.queue.back())) {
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
  while (!remote.unfunded.empty() && remote.can_fund()) fund(remote.unfunded.front());
}

inline void Outbox::fund(Outgoing& send) {
  choose_protocol(send);
  send.remote.credit -= cost_of(send);
  move(send, Stage::queued);
}

[[gnu::always_inline]] inline void Outbox::choose_protocol(Outgoing& send) {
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
  // Falling back on remote access is for a sender that is away, and costs every message an answer.
  if (!preferred && send.attended && send.exposure != nullptr && !send.exposure->mapped) send.exposure.reset();
  if (send.exposure != nullptr) send.flags |= wire::keyed | (send.exposure->mapped ? wire::mapped : 0);
  if (preferred) send.flags |= wire::puts;
}

void Outbox::review_change(Remote& remote) noexcept {
  const bool backlogged = remote.has_backlog();
  if (backlogged != std::exchange(remote.backlogged, backlogged)) {
    backlogged ? backlogged_.push_back(remote) : void(backlogged_.erase(backlogged_.iterator_to(remote)));
  }
  const btl::Traits& traits = remote.link().traits();
  if (backlogged) progress::poll_within(traits.shared_memory ? progress::soon : progress::prompt);
  const bool may_go_inline = !remote.messages_wait() && !remote.failure && tap_ == nullptr;
  remote.inline_below =
      may_go_inline ? std::min({traits.eager_limit + 1, traits.in_place_from, wire::max_eager_size}) : 0;
}

/// Copies the eager sends that wait for room, so that their callers need not. Credit bounds how much that is.
void Outbox::relieve(Remote& remote) {
  for (auto send = remote.queue.rbegin(); send != remote.queue.rend() && !send->relieved; ++send) {
    send->relieved = true;
    if (send->awaits_answer || send->buffered) continue;
    send->copy = BlockCache::Block(copies_, send->data.size());
    keep_in(*send, send->copy.bytes());
    send->release_if_copied();
  }
}

inline void Outbox::set_busy(Outgoing& send, bool busy) noexcept {
  if (std::exchange(send.busy, busy) == busy) return;
  busy ? ++sends_ : --sends_;
  if (!send.remote.link().traits().shared_memory) busy ? ++network_sends_ : --network_sends_;
}

/// Ends a send if nothing is left of it.
void Outbox::settle(Outgoing& send) {
  if (send.stage != Stage::none || send.posted > 0 || (send.awaits_answer && send.is(wire::rendezvous))) return;
  set_busy(send, false);
  if (send.awaits_answer) return;
  if (tap_ != nullptr) tap_->settled(send);
  Request* request = send.request;
  --send.remote.transfers;
  tickets_.recycle(send);
  if (request != nullptr) request->complete();
}

// Within a host the receiver can mostly help itself, so the helper's timer need not run as fast.
void Outbox::ask_for_polls() const noexcept {
  if (sends_ > 0) progress::poll_within(network_sends_ > 0 ? progress::prompt : progress::soon);
}

}  // namespace weft::pml
