// How a connection starts. The dialler sends a greeting and the peer answers with one, each signed with the job's
// secret, which itself never crosses the wire.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include <weft/btl/transport.hpp>

#include "socket.hpp"

namespace weft::tcp {

struct Greeting {
  /// Signs and sends it. False if the socket did not take it, with the reason in errno.
  bool send(const Socket& socket, const btl::Job::Secret& secret) const;

  std::array<char, 8> protocol{'W', 'e', 'f', 't', 'T', 'C', 'P', '1'};
  btl::Peer from = 0;
  btl::Peer to = 0;
  std::uint64_t rail = 0;
  std::uint64_t dials = 0;    ///< How often the sender has dialled on this rail. Tells a stale or replayed greeting.
  std::uint64_t answers = 0;  ///< In an answer, the `dials` of the greeting that it answers; otherwise 0.
  std::array<std::uint8_t, 16> signature{};
};

/// Collects a greeting, and reads nothing beyond it.
class GreetingReader {
 public:
  enum class Status : std::uint8_t { incomplete, genuine, foreign, closed };

  Status read(int socket, const btl::Job::Secret& secret);
  const Greeting& greeting() const noexcept { return greeting_; }

 private:
  Greeting greeting_;
  std::size_t filled_ = 0;
};

struct PortRange {
  std::uint16_t first = 0;  ///< 0 for any port.
  std::uint16_t last = 0;
};

/// Listens, and lets in only those callers that prove to be ranks of this job.
class Doorman final : Watcher {
 public:
  using Admit = std::function<void(Socket, const Greeting&)>;

  Doorman(Poller& poller, btl::Job& job, Admit admit) : poller_(poller), job_(job), admit_(std::move(admit)) {}

  /// Fills in the endpoint's port. False if this host cannot use the address after all.
  bool listen(Endpoint& endpoint, PortRange ports, const SocketOptions& options);
  std::size_t listeners() const noexcept { return listeners_.size(); }

 private:
  struct Caller {
    Socket socket;
    GreetingReader reader;
  };

  /// A rank's greeting comes whole and at once, so only strangers linger. The oldest makes way for the next.
  static constexpr std::size_t max_callers = 32;

  std::size_t ready(int socket, std::uint32_t events) override;
  std::size_t accept_callers(const Socket& listener);
  /// Whether the caller has been admitted or turned away.
  bool hear(Caller& caller);

  Poller& poller_;
  btl::Job& job_;
  Admit admit_;
  std::vector<Socket> listeners_;
  std::deque<Caller> callers_;
};

}  // namespace weft::tcp
