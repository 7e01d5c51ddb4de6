// When a path writes and reads, and how its connection ends.
#include <algorithm>
#include <utility>

#include <sys/epoll.h>

#include <weft/core/copy.hpp>

#include "path.hpp"

namespace weft::tcp {

using btl::Outcome;
using progress::Clock;

namespace {

/// A send that follows the last within this time, with no poll between them, belongs to a burst.
constexpr auto burst_gap = std::chrono::microseconds(50);
/// A burst is written once it has come to this many bytes, or has filled its block.
constexpr std::size_t batch_size = 1_MiB;
/// Reads of one socket in one poll, so that a flood from one peer does not shut out the rest.
constexpr std::size_t max_reads = 8;

}  // namespace

std::size_t Hub::signal_completions() {
  std::size_t count = 0;
  for (; count < ended.size(); ++count) {  // a completion may send, and so add to the list
    const Ended operation = ended[count];
    operation.completion->completed(operation.succeeded);
  }
  ended.clear();
  return count;
}

std::size_t Hub::notify() {
  std::size_t count = signal_completions();
  for (Path* path : std::exchange(broken, {})) {
    path->report_failure();
    ++count;
  }
  return count;
}

Path::Path(Hub& hub, btl::Peer peer, std::size_t rail_number, Rail rail, std::size_t eager_limit)
    : btl::Path(
          {.eager_limit = eager_limit, .max_payload = max_payload, .in_place_from = 16_KiB, .megabits = rail.megabits}),
      hub_(hub),
      outbox_(hub.buffers, hub.ended),
      inbox_(hub.buffers, peer),
      peer_(peer),
      rail_number_(rail_number),
      rail_(std::move(rail)) {}

btl::Room Path::reserve(std::size_t header_size, std::size_t payload_size) {
  payload_size = std::min(payload_size, Outbox::max_copied_payload);
  const std::size_t size = header_size + payload_size;
  if (!connected() || !outbox_.fits(size)) [[unlikely]] {
    if (const Outcome outcome = make_room(size); outcome != Outcome::done) return {outcome};
  }
  std::byte* const header = outbox_.begin({header_size, payload_size}, size);
  return {Outcome::done, header, {header + header_size, payload_size}};
}

void Path::commit() {
  outbox_.commit();
  write_or_hold();
}

Outcome Path::send(Bytes header, Bytes payload, btl::Completion& sent) {
  if (const Outcome outcome = make_room(header.size()); outcome != Outcome::done) return outcome;
  copy_bytes(outbox_.begin({header.size(), payload.size()}, header.size()), header.data(), header.size());
  outbox_.commit();
  outbox_.lend(payload);
  write_or_hold();
  if (!connected()) return Outcome::failed;
  if (drained()) return Outcome::done;
  outbox_.signal_last(sent);
  return Outcome::posted;
}

Outcome Path::make_room(std::size_t copied) {
  if (state_ == State::idle) dial();
  if (state_ == State::up && !outbox_.fits(copied)) write();
  if (state_ == State::up) return Outcome::done;
  return state_ == State::down ? Outcome::failed : Outcome::retry;
}

void Path::write_or_hold() {
  if (state_ == State::blocked) return;
  const auto in_burst = [this] {
    return held_ || hub_.polling || (round_of_last_write_ == hub_.round && Clock::now() - last_write_ < burst_gap);
  };
  if (outbox_.size() >= batch_size || !in_burst()) {
    write();
    round_of_last_write_ = hub_.round;
    last_write_ = Clock::now();
  } else if (!std::exchange(held_, true)) {
    hub_.holding.push_back(this);
    if (!hub_.polling) progress::hold();
  }
}

void Path::release_held() {
  held_ = false;
  if (state_ == State::up) write();
}

void Path::relieve(Clock::time_point now) {
  if (now - stalled_since_ >= stall_limit) outbox_.copy_loans(traits.eager_limit);
}

/// Returns whether anything was written, or went wrong.
std::size_t Path::write() {
  const std::size_t before = outbox_.size();
  if (!outbox_.write(socket_.get())) {
    fail("cannot send: " + errno_text());
    return 1;
  }
  if (!drained() && (state_ == State::up || outbox_.size() < before)) stalled_since_ = Clock::now();
  if (const State next = drained() ? State::up : State::blocked; next != state_) {
    enter(next);
    watch();
  }
  if (!hub_.ended.empty() && !hub_.polling) progress::hold();  // brings the flush that signals them
  return outbox_.size() < before;
}

std::size_t Path::read() {
  using enum Inbox::Status;
  Inbox::Status status = inbox_.read(socket_.get(), *hub_.receiver);
  if (status == nothing) return 0;
  hub_.streak = std::exchange(hub_.latest, this) == this ? hub_.streak + 1 : 0;
  for (std::size_t reads = 1; status == more && reads < max_reads; ++reads) {
    status = inbox_.read(socket_.get(), *hub_.receiver);
  }
  if (status == closed) fail("the peer closed the connection");
  if (status == error) fail("cannot receive: " + errno_text());
  if (status == damaged) fail("a frame was damaged on its way");
  return 1;
}

std::size_t Path::poll() {
  const std::size_t events = read();
  return state_ == State::blocked ? events + write() : events;
}

std::size_t Path::ready(int socket, std::uint32_t events) {
  if (connected()) {
    const std::size_t arrivals = events != EPOLLOUT ? read() : 0;
    return (events & EPOLLOUT) != 0 && state_ == State::blocked ? arrivals + write() : arrivals;
  }
  pursue(*std::ranges::find(attempts_, socket, [](const Attempt& attempt) { return attempt.socket.get(); }));
  if (state_ == State::dialling) conclude_dial();
  return 1;
}

void Path::watch() {
  if (hub_.hot == this) {
    socket_.unwatch();
  } else if (connected()) {
    socket_.watch(hub_.poller, *this, state_ == State::blocked ? EPOLLIN | EPOLLOUT : EPOLLIN);
  }
}

void Path::enter(State state) noexcept {
  hub_.dialling = hub_.dialling + (state == State::dialling) - (state_ == State::dialling);
  if (state_ == State::blocked) std::erase(hub_.blocked, this);
  if (state == State::blocked) hub_.blocked.push_back(this);
  state_ = state;
  if (state == State::dialling || state == State::blocked) progress::poll_within();
}

void Path::fail(std::string reason) {
  hang_up(State::down);
  trouble_ = std::move(reason);
  hub_.broken.push_back(this);
  progress::poll_within();
}

void Path::report_failure() {
  if (state_ == State::down && !trouble_.empty()) hub_.receiver->failed(peer_, *this, std::exchange(trouble_, {}));
}

void Path::reset() {
  hang_up(State::idle);
  std::erase(hub_.broken, this);
  if (!hub_.ended.empty()) progress::hold();
}

void Path::hang_up(State next) {
  if (socket_) socket_.discard_on_close();
  socket_ = {};
  rival_ = {};
  attempts_.clear();
  outbox_.abandon();
  inbox_.abandon();
  if (hub_.hot == this) hub_.hot = nullptr;
  hub_.streak = 0;
  enter(next);
}

}  // namespace weft::tcp
