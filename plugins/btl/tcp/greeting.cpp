#include <algorithm>

#include <nettle/cmac.h>
#include <nettle/memops.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <weft/framework/error.hpp>

#include "greeting.hpp"

namespace weft::tcp {
namespace {

static_assert(std::has_unique_object_representations_v<Greeting>);

auto signature_of(const Greeting& greeting, const btl::Job::Secret& secret) {
  static_assert(sizeof secret == AES128_KEY_SIZE);
  decltype(Greeting::signature) signature{};
  cmac_aes128_ctx context;
  cmac_aes128_set_key(&context, reinterpret_cast<const std::uint8_t*>(secret.data()));
  cmac_aes128_update(&context, offsetof(Greeting, signature), reinterpret_cast<const std::uint8_t*>(&greeting));
  cmac_aes128_digest(&context, signature.size(), signature.data());
  return signature;
}

}  // namespace

bool Greeting::send(const Socket& socket, const btl::Job::Secret& secret) const {
  Greeting sealed = *this;
  sealed.signature = signature_of(*this, secret);
  return ::send(socket.get(), &sealed, sizeof sealed, MSG_NOSIGNAL) == sizeof sealed;  // a new socket has the room
}

GreetingReader::Status GreetingReader::read(int socket, const btl::Job::Secret& secret) {
  const ssize_t count = recv(socket, reinterpret_cast<char*>(&greeting_) + filled_, sizeof greeting_ - filled_, 0);
  if (count <= 0) return count < 0 && would_block() ? Status::incomplete : Status::closed;
  filled_ += count;
  if (greeting_.protocol != Greeting().protocol) return Status::foreign;  // the bytes not yet read are right already
  if (filled_ < sizeof greeting_) return Status::incomplete;
  const auto expected = signature_of(greeting_, secret);
  return memeql_sec(expected.data(), greeting_.signature.data(), expected.size()) ? Status::genuine : Status::foreign;
}

bool Doorman::listen(Endpoint& endpoint, PortRange ports, const SocketOptions& options) {
  for (unsigned port = ports.first; port <= ports.last; ++port) {
    if (Socket listener = Socket::listen(endpoint.ip, port, options)) {
      endpoint.port = listener.port();
      listener.watch(poller_, *this, EPOLLIN);
      listeners_.push_back(std::move(listener));
      return true;
    }
    if (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT) return false;
    if (errno != EADDRINUSE || port == 0) throw_system_error(fmt::format("listen on {}", endpoint.ip.text()));
  }
  throw Error("no port from {} to {} is free on {}; btl_tcp_port_min and btl_tcp_port_max must span one for each rank",
              ports.first, ports.last, endpoint.ip.text());
}

std::size_t Doorman::ready(int socket, std::uint32_t /*events*/) {
  if (const auto listener = std::ranges::find(listeners_, socket, &Socket::get); listener != listeners_.end()) {
    return accept_callers(*listener);
  }
  const auto caller = std::ranges::find(callers_, socket, [](const Caller& each) { return each.socket.get(); });
  if (hear(*caller)) callers_.erase(caller);
  return 1;
}

std::size_t Doorman::accept_callers(const Socket& listener) {
  std::size_t count = 0;
  for (; count < max_callers; ++count) {
    Caller caller{listener.accept()};
    if (!caller.socket) break;
    if (hear(caller)) continue;
    if (callers_.size() == max_callers) callers_.pop_front();
    caller.socket.watch(poller_, *this, EPOLLIN);
    callers_.push_back(std::move(caller));
  }
  return count;
}

bool Doorman::hear(Caller& caller) {
  const GreetingReader::Status status = caller.reader.read(caller.socket.get(), job_.secret());
  if (status != GreetingReader::Status::genuine) return status != GreetingReader::Status::incomplete;
  // A dialler says no more until it is answered, so anything further means that it has hung up.
  char next = 0;
  const bool waiting = recv(caller.socket.get(), &next, 1, MSG_PEEK) < 0 && would_block();
  const Greeting& greeting = caller.reader.greeting();
  if (waiting && greeting.to == job_.rank() && greeting.answers == 0) {
    caller.socket.unwatch();
    admit_(std::move(caller.socket), greeting);
  }
  return true;
}

}  // namespace weft::tcp
