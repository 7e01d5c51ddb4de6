// The receiver's side of a rendezvous. It chooses how the bytes come: as fragments, by get, by put, or half by each.
#include <algorithm>

#include <weft/pml/inbox.hpp>

namespace weft::pml {

using btl::Outcome;
using progress::Clock;

namespace {

/// A sender that sends nothing of what it was asked for in this time is taken to be computing.
constexpr Clock::duration sender_patience = std::chrono::microseconds(100);
/// The same, if it was computing the last time.
constexpr Clock::duration short_patience = std::chrono::microseconds(5);
constexpr std::size_t get_size = 4_MiB;
/// Small enough for the sender's return to be noticed soon.
constexpr std::size_t take_over_size = 256_KiB;

btl::Path* rail_of(const Incoming& message) { return message.remote.link().remote_rail(message.opening.common.rail); }

Outcome get(Incoming& message, std::size_t offset, std::size_t size) {
  btl::Path* path = rail_of(message);
  if (path == nullptr) return Outcome::failed;
  return path->get({message.request->buffer().data() + offset, size}, *message.key, offset, message);
}

}  // namespace

void Incoming::completed(bool succeeded) {
  --posted;
  get_failed |= !succeeded;
  inbox.settle(*this);
}

void Inbox::fetch(Incoming& message) {
  message.owes_done = message.key.has_value();
  const datatype::Buffer& buffer = message.request->buffer();
  btl::Path* path = buffer.contiguous() ? rail_of(message) : nullptr;
  const bool gets = path != nullptr && message.key &&
                    (message.is(wire::mapped) || path->traits.remote_access == btl::RemoteAccess::preferred);
  if (path != nullptr && (gets ? message.is(wire::mapped) : message.is(wire::puts))) {
    message.exposure = path->expose({buffer.data(), message.wanted});
  }

  if (gets) {
    message.get_begin = message.eager_size;
    message.get_end = message.wanted;
    // Mapped memory is copied by the cores themselves, so two are faster than one.
    if (message.exposure != nullptr && message.exposure->mapped) {
      message.get_end -= (message.get_end - message.get_begin + 1) / 2;
      pull(message, message.get_end, &message.exposure->key);
    }
    get_more(message);
  } else {
    pull(message, message.eager_size, message.exposure != nullptr ? &message.exposure->key : nullptr);
    message.may_take_over = path != nullptr && message.key && message.remote.link().traits().ordered;
    set_listed(message, message.may_take_over);
  }
  progress::poll_within(progress::soon);
}

/// Makes a mapped message an ordinary unexpected one, so that its sender need not wait for the receive.
bool Inbox::fetch_unexpected(Incoming& message) {
  btl::Path* path = rail_of(message);
  if (path == nullptr || !message.key || path->traits.remote_access != btl::RemoteAccess::fallback) return false;
  const std::size_t size = message.opening.size;
  Arrival& arrival = keep(message.opening.envelope, size, size);
  if (path->get({arrival.payload(), size}, *message.key, 0, message) != Outcome::done) {
    drop(arrival);
    return false;
  }
  outbox_.send_done(message.remote, message.opening.sender);
  return true;
}

void Inbox::pull(Incoming& message, std::size_t begin, const btl::Key* target) {
  message.pull_begin = begin;
  message.pull_end = message.wanted;
  message.pulled = 0;
  outbox_.send_control(message.remote,
                       {{wire::Type::pull}, message.opening.sender, message.ticket, begin, message.wanted - begin},
                       target);
}

void Inbox::on_data(Remote& from, const wire::Data& data, Bytes payload) {
  from.silent_since.reset();
  Incoming* message = tickets_.find(data.receiver, from);
  if (message == nullptr) return;  // it was taken over
  from.was_away = false;
  wire::require(
      message->request != nullptr && data.offset <= message->wanted && payload.size() <= message->wanted - data.offset,
      "it sent data that nobody asked for");
  place(*message, data.offset, payload);
  message->pulled += payload.size();
  if (tap_ != nullptr) tap_->continued(*message->request);
  settle(*message);
}

std::byte* Inbox::destination(Remote& from, const wire::Data& data, std::size_t size) noexcept {
  const Incoming* message = tickets_.find(data.receiver, from);
  return message != nullptr && !message->may_take_over ? place_for(*message, data.offset, size) : nullptr;
}

void Inbox::on_placed(Remote& from, const wire::Control& placed) {
  Incoming* message = tickets_.find(placed.receiver, from);
  wire::require(message != nullptr && message->exposure != nullptr && placed.length <= message->wanted,
                "it put data that nobody asked for");
  message->pulled += placed.length;
  if (tap_ != nullptr) tap_->continued(*message->request);
  settle(*message);
}

std::size_t Inbox::poll() {
  std::size_t events = 0;
  for (auto next = fetching_.begin(); next != fetching_.end();) {
    Incoming& message = *next++;
    const std::size_t steps = message.may_take_over ? take_over(message) : get_more(message);
    if (steps == 0) break;  // the rest are younger
    events += steps;
    settle(message);
  }
  progress::poll_within(progress::soon);
  return events;
}

Clock::duration Inbox::patience() const noexcept {
  return fetching_.empty() ? progress::Source::forever : sender_patience;
}

std::size_t Inbox::get_more(Incoming& message) {
  std::size_t steps = 0;
  for (; message.get_begin < message.get_end; ++steps) {
    const std::size_t size = std::min(message.get_end - message.get_begin, get_size);
    const Outcome outcome = get(message, message.get_begin, size);
    if (outcome == Outcome::retry) break;
    if (tap_ != nullptr) tap_->continued(*message.request);
    message.posted += outcome == Outcome::posted ? 1 : 0;
    message.get_failed |= outcome == Outcome::failed;
    message.get_begin = message.get_failed ? message.get_end : message.get_begin + size;
  }
  set_listed(message, message.get_begin < message.get_end);
  return steps;
}

/// Reads the message from its end, so that a sender that comes back meets the reader half-way.
std::size_t Inbox::take_over(Incoming& message) {
  const Clock::time_point now = Clock::now();
  std::optional<Clock::time_point>& silent_since = message.remote.silent_since;
  if (!silent_since) silent_since = now;
  if (now - *silent_since < (message.remote.was_away && !progress::crowded() ? short_patience : sender_patience)) {
    return 0;
  }

  const std::size_t size = std::min(message.pull_end - message.pull_begin - message.pulled, take_over_size);
  const Outcome outcome = get(message, message.pull_end - size, size);
  if (outcome == Outcome::done) message.pull_end -= size;
  if (message.pull_end == message.pull_begin) message.remote.was_away = true;
  if (outcome == Outcome::done && tap_ != nullptr) tap_->continued(*message.request);
  if (outcome == Outcome::failed) set_listed(message, false);
  return outcome == Outcome::retry ? 0 : 1;
}

void Inbox::set_listed(Incoming& message, bool listed) noexcept {
  if (std::exchange(message.listed, listed) == listed) return;
  listed ? fetching_.push_back(message) : void(fetching_.erase(fetching_.iterator_to(message)));
}

/// Ends a matched message if nothing more is to come.
void Inbox::settle(Incoming& message) {
  if (message.posted > 0) return;
  Remote& remote = message.remote;
  Request& request = *message.request;
  const bool unfinished = message.eager_held < message.eager_size || message.get_begin < message.get_end ||
                          message.pull_begin + message.pulled < message.pull_end;
  if (remote.failure) {
    if (unfinished || message.is(wire::rendezvous)) request.mark_failed(*remote.failure);
  } else if (unfinished) {
    return;
  } else if (std::exchange(message.get_failed, false)) {
    return pull(message, message.eager_size);
  } else if (message.owes_done) {
    outbox_.send_done(remote, message.opening.sender);
  }
  set_listed(message, false);
  if (fetching_.empty()) remote.silent_since.reset();
  tickets_.recycle(message);
  --receives_;
  --remote.transfers;
  request.complete();
}

}  // namespace weft::pml
