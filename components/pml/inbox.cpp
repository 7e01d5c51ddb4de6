#include <algorithm>

#include <weft/pml/inbox.hpp>

namespace weft::pml {

Inbox::~Inbox() {
  const auto release = [this](matching::Unexpected& message) {
    if (BlockCache::Block* block = static_cast<Arrival&>(message).block) blocks_.recycle(*block);
  };
  unexpected_.for_each(release);
  std::ranges::for_each(claimed_, release);
}

void Inbox::unpost(Request& request) noexcept {
  posted_.erase(request);
  request.set_posted(false);
}

void Inbox::cancel(Request& request) noexcept {
  if (!request.is_posted()) return;
  unpost(request);
  request.status = {};
  request.mark_cancelled();
  request.complete();
}

bool Inbox::may_match_from(Peer peer) const noexcept {
  return posted_.may_hold([peer](const matching::Posted& posted) {
    const Peer named = static_cast<const Request&>(posted).peer;
    return named == peer || named == any_source;
  });
}

void Inbox::claim(Message& message) noexcept {
  if (tap_ != nullptr) tap_->claimed(message);
  unexpected_.erase(message);
  claimed_.push_back(message);
  if (Incoming* rest = static_cast<Arrival&>(message).rest) rest->Withdrawable::unlink();
}

bool Inbox::try_receive_claimed(Message& message, WritableBytes into) {
  auto& arrival = static_cast<Arrival&>(message);
  if (tap_ != nullptr || !arrival.is_whole_within(into.size())) return false;
  claimed_.erase(claimed_.iterator_to(message));
  hand_over_whole(arrival, into);
  return true;
}

void Inbox::receive_claimed(Request& request, Message& message) {
  if (tap_ != nullptr) tap_->receiving_claimed(request, message);
  claimed_.erase(claimed_.iterator_to(message));
  hand_over(static_cast<Arrival&>(message), request);
}

void Inbox::on_opening(Remote& from, Bytes header, Bytes payload) {
  Request* request = admit(from, header, payload.size());
  const auto opening = load<wire::Opening>(header.data());
  if (request != nullptr && payload.size() == opening.size && (opening.common.flags & wire::synchronous) != 0) {
    outbox_.send_done(from, opening.sender);
    fill(*request, opening.envelope, payload);
  } else if (Incoming* message = open(from, header, payload.size(), request)) {
    take_eager(*message, payload);
  }
}

std::byte* Inbox::on_announced(Remote& from, Bytes opening, std::size_t payload_size) {
  Request* request = admit(from, opening, payload_size);
  from.open = open(from, opening, payload_size, request);
  from.announced = true;
  return eager_destination(from, payload_size);
}

std::byte* Inbox::eager_destination(const Remote& from, std::size_t size) noexcept {
  return from.open != nullptr ? place_for(*from.open, from.open->eager_held, size) : nullptr;
}

std::byte* Inbox::place_for(const Incoming& message, std::size_t offset, std::size_t size) noexcept {
  if (message.request == nullptr || offset > message.wanted || size > message.wanted - offset) return nullptr;
  const datatype::Buffer& buffer = message.request->buffer();
  return buffer.contiguous() ? buffer.data() + offset : nullptr;
}

inline Request* Inbox::admit(Remote& from, Bytes header, std::size_t payload_size) {
  const auto opening = wire::read<wire::Opening>(header);
  const bool rendezvous = (opening.common.flags & wire::rendezvous) != 0;
  const bool paid_in_full = !rendezvous || (opening.common.flags & wire::funded) != 0;
  const bool keyed = (opening.common.flags & wire::keyed) != 0;
  wire::require(from.open == nullptr, "a message began before the last one had ended");
  wire::require(payload_size <= opening.size && (!paid_in_full || opening.size <= wire::max_eager_size),
                "a message's size is impossible");
  wire::require(!keyed || rendezvous, "an eager message has a key");
  wire::require(header.size() <= sizeof(wire::MaybeKeyed<wire::Opening>), "a key is too long");
  charge(from, wire::cost_of(opening.common.flags, opening.size, payload_size));
  return match(from, opening.envelope, opening.size, opening.common.flags);
}

Incoming* Inbox::open(Remote& from, Bytes header, std::size_t payload_size, Request* request) {
  const auto opening = load<wire::Opening>(header.data());
  Incoming& message = tickets_.make(*this, from, opening);
  const bool rendezvous = message.is(wire::rendezvous);
  if (message.is(wire::keyed)) message.key = wire::read_key(header, sizeof opening);
  message.eager_size = rendezvous ? payload_size : opening.size;
  if (request != nullptr) {
    adopt(message, *request);
  } else if (message.is(wire::funded) && fetch_unexpected(message)) {
    tickets_.recycle(message);
    return nullptr;
  } else {
    message.arrival = &keep(opening.envelope, opening.size, message.eager_size);
    message.arrival->rest = &message;
    if (rendezvous || message.is(wire::synchronous)) from.withdrawable.insert(from.withdrawable.end(), message);
  }
  return &message;
}

void Inbox::on_continuation(Remote& from, Bytes payload) {
  wire::require(from.open != nullptr && payload.size() <= from.open->eager_size - from.open->eager_held,
                "a message went on past its end");
  from.silent_since.reset();
  if (tap_ != nullptr && from.open->request != nullptr) tap_->continued(*from.open->request);
  take_eager(*from.open, payload);
}

void Inbox::on_withdraw(Remote& from, const wire::Control& withdraw) {
  const auto found = from.withdrawable.find(withdraw.sender);
  if (found == from.withdrawable.end()) return;  // it has been matched, and the sender hears of that
  Incoming* const message = &*found;
  wire::require(message != from.open, "a message was withdrawn before it had ended");
  drop(*message->arrival);
  tickets_.recycle(*message);
  outbox_.send_control(from, {{wire::Type::withdrawn}, withdraw.sender});
}

void Inbox::abandon(Remote& remote) {
  remote.open = nullptr;
  tickets_.for_each([&](Incoming& message) {
    if (&message.remote == &remote && message.request != nullptr) settle(message);
  });
  std::vector<Request*> orphans;
  posted_.for_each([&](matching::Posted& posted) {
    auto& request = static_cast<Request&>(posted);
    const bool may_be_its = request.peer == any_source && request.context()->peers().rank_of(remote.peer) != undefined;
    if (request.peer == remote.peer || may_be_its) orphans.push_back(&request);
  });
  for (Request* request : orphans) {
    unpost(*request);
    request->fail(*remote.failure);
  }
}

std::size_t Inbox::truncate(Request& request, Envelope envelope, std::size_t size) {
  const std::size_t room = request.buffer().size();
  request.mark_failed(MpiError(ErrorClass::truncate,
                               "the message from rank {} with tag {} has {} bytes, but the buffer holds only {}",
                               envelope.source, envelope.tag, size, room));
  return room;
}

void Inbox::repay(Remote& remote) {
  if (held() < unexpected_limit_) {
    outbox_.send_control(remote, {.common{wire::Type::credit}, .length = std::exchange(remote.owed, 0)});
    remote.refusing = false;
  } else if (!std::exchange(remote.refusing, true)) {
    outbox_.send_control(remote, {.common{wire::Type::credit}});
    refused_.push_back(&remote);
  }
}

void Inbox::repay_refused() {
  for (Remote* remote : std::exchange(refused_, {})) {
    if (remote->refusing) repay(*remote);
  }
}

BlockCache::Block& Inbox::make_block(std::size_t size) { return blocks_.make(payloads_, size); }

void Inbox::recycle(BlockCache::Block& block) noexcept { blocks_.recycle(block); }

/// Takes a message out of the queue unreceived.
void Inbox::drop(Arrival& arrival) {
  if (tap_ != nullptr) tap_->dropped(arrival);
  unexpected_.erase(arrival);
  discard(arrival);
}

void Inbox::hand_over_part(Arrival& arrival, Request& request) {
  Incoming& message = *arrival.rest;
  adopt(message, request);
  datatype::unpack(request.buffer(), 0, {arrival.payload(), std::min(message.eager_held, message.wanted)});
  discard(arrival);
  settle(message);
}

/// Gives a message its receive. The sender is answered before anything is copied, so that both work at once.
void Inbox::adopt(Incoming& message, Request& request) {
  message.Withdrawable::unlink();
  message.arrival = nullptr;
  message.request = &request;
  message.wanted = accept(request, message.opening.envelope, message.opening.size);
  ++receives_;
  ++message.remote.transfers;
  if (message.remote.failure) return;
  if (message.is(wire::rendezvous) && message.wanted > message.eager_size) {
    fetch(message);
  } else if (message.is(wire::rendezvous) || message.is(wire::synchronous)) {
    outbox_.send_done(message.remote, message.opening.sender);
  }
}

void Inbox::take_eager(Incoming& message, Bytes payload) {
  const std::size_t offset = std::exchange(message.eager_held, message.eager_held + payload.size());
  const bool ended = message.eager_held == message.eager_size;
  message.remote.open = ended ? nullptr : &message;
  if (message.request != nullptr) {
    if (offset < message.wanted) {
      place(message, offset, payload.first(std::min(payload.size(), message.wanted - offset)));
    }
    if (ended) settle(message);
    return;
  }
  copy_bytes(message.arrival->payload() + offset, payload.data(), payload.size());
  if (ended && !message.is(wire::rendezvous) && !message.is(wire::synchronous)) {
    message.arrival->rest = nullptr;
    tickets_.recycle(message);
  }
}

}  // namespace weft::pml
