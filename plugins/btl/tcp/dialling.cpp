// How the two ends of a path come to one connection, whichever of them dials and however often.
#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <sys/epoll.h>

#include "path.hpp"

namespace weft::tcp {

void Path::dial() {
  ++dials_;
  trouble_.clear();
  std::vector<Attempt> attempts;  // made aside, since running out of descriptors throws
  for (const Route& route : rail_.routes) {
    Attempt& attempt = attempts.emplace_back(Attempt{Socket::dial(route, hub_.options), &route});
    attempt.socket ? pursue(attempt) : give_up(attempt, errno_text());
  }
  attempts_ = std::move(attempts);
  enter(State::dialling);
  conclude_dial();
}

void Path::pursue(Attempt& attempt) {
  if (!attempt.greeted) {
    attempt.greeted = greeting().send(attempt.socket, hub_.job.secret());
    if (!attempt.greeted && !would_block()) return give_up(attempt, errno_text());
    return attempt.socket.watch(hub_.poller, *this, attempt.greeted ? EPOLLIN : EPOLLOUT);
  }

  using enum GreetingReader::Status;
  const GreetingReader::Status status = attempt.reader.read(attempt.socket.get(), hub_.job.secret());
  if (status == incomplete) return;
  if (status == closed) return give_up(attempt, "closed with no answer");
  const Greeting reply = attempt.reader.greeting();
  if (status == foreign || reply.from != peer_ || reply.to != hub_.job.rank() || reply.rail != rail_number_ ||
      reply.answers != dials_) {
    return give_up(attempt, "what answers there is not this rank");
  }
  if (reply.dials < peer_dials_) return give_up(attempt, "the peer has hung up and dialled since");
  peer_dials_ = reply.dials;  // a dial that the peer dropped in favour of ours may yet come in, and is stale
  attempt.socket.lift_connect_timeout();
  establish(std::move(attempt.socket));
}

void Path::give_up(Attempt& attempt, std::string_view reason) {
  trouble_ += fmt::format("{}{}: {}", trouble_.empty() ? "" : "; ", attempt.route->target.text(), reason);
  attempt.socket = {};
}

void Path::conclude_dial() {
  std::erase_if(attempts_, [](const Attempt& attempt) { return !attempt.socket; });
  if (rival_ && std::ranges::none_of(attempts_, &Attempt::greeted)) {
    accept(std::move(rival_));
  } else if (attempts_.empty()) {
    fail("cannot connect to " + trouble_);
  }
}

void Path::answer(Socket socket, const Greeting& greeting) {
  if (greeting.dials <= peer_dials_) return;
  peer_dials_ = greeting.dials;
  if (connected()) fail("the peer dialled again");
  hub_.notify();  // the end of the old connection comes before anything from the new one
  if (hub_.job.rank() < peer_ && std::ranges::any_of(attempts_, &Attempt::greeted)) {
    rival_ = std::move(socket);
  } else {
    accept(std::move(socket));
  }
}

void Path::accept(Socket socket) {
  Greeting reply = greeting();
  reply.answers = peer_dials_;
  if (reply.send(socket, hub_.job.secret())) {
    establish(std::move(socket));
  } else if (state_ == State::dialling && attempts_.empty()) {
    fail("cannot answer the peer: " + errno_text());
  }
}

void Path::establish(Socket socket) {
  attempts_ = std::vector<Attempt>();
  rival_ = {};
  socket_ = std::move(socket);
  enter(State::up);
  watch();
}

Greeting Path::greeting() const {
  return {.from = hub_.job.rank(), .to = peer_, .rail = rail_number_, .dials = dials_};
}

}  // namespace weft::tcp
