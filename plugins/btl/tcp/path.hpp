// One rail to one peer: at most one connection at a time, and the rules by which the two ends agree on it.
#pragma once

#include <string>
#include <vector>

#include <weft/btl/transport.hpp>

#include "greeting.hpp"
#include "socket.hpp"
#include "stream.hpp"

namespace weft::tcp {

class Path;

inline constexpr progress::Clock::duration stall_limit = std::chrono::milliseconds(1);

/// What the paths of one transport share.
struct Hub {
  /// Signals completions and reports failures. Only from poll().
  std::size_t notify();
  std::size_t signal_completions();
  bool has_news() const noexcept { return !ended.empty() || !broken.empty(); }

  btl::Job& job;
  btl::Receiver* receiver = nullptr;
  SocketOptions options;
  Poller poller;
  Buffers buffers;

  std::vector<Path*> holding;
  std::vector<Ended> ended;
  std::vector<Path*> broken;
  std::size_t dialling = 0;
  std::vector<Path*> blocked;  ///< Paths with output that the socket did not take.
  std::uint64_t round = 0;     ///< Counts polls and flushes. The sends within one round are a burst.
  bool polling = false;

  /// The path that was read last, and how many times running.
  Path* latest = nullptr;
  unsigned streak = 0;
  /// A path that poll() reads unasked, which saves it epoll's system call and the sender epoll's wake-up.
  Path* hot = nullptr;
};

class Path final : public btl::Path, Watcher {
 public:
  Path(Hub& hub, btl::Peer peer, std::size_t rail_number, Rail rail, std::size_t eager_limit);

  std::string name() const override { return "tcp:" + rail_.name; }
  btl::Room reserve(std::size_t header_size, std::size_t payload_size) override;
  void commit() override;
  btl::Outcome send(Bytes header, Bytes payload, btl::Completion& sent) override;
  void reset() override;

  /// The peer has dialled.
  void answer(Socket socket, const Greeting& greeting);
  /// Reads, and writes if it was blocked, without being told that it can.
  std::size_t poll();
  void release_held();
  /// Whether it is blocked with a payload that may be an eager send's, which must not wait for the peer.
  bool holds_up_a_send() const noexcept { return outbox_.has_loans(traits.eager_limit); }
  /// Copies such payloads once the socket has taken nothing for `stall_limit`.
  void relieve(progress::Clock::time_point now);
  void report_failure();
  /// Puts the connection into the epoll set or takes it out, as its state and the hub's `hot` require.
  void watch();

 private:
  enum class State : std::uint8_t { idle, dialling, up, blocked, down };

  /// One of the connections that a dial tries side by side.
  struct Attempt {
    Socket socket;
    const Route* route;
    bool greeted = false;
    GreetingReader reader;
  };

  bool connected() const noexcept { return state_ == State::up || state_ == State::blocked; }
  bool drained() const noexcept { return outbox_.size() == 0; }
  void enter(State state) noexcept;
  std::size_t ready(int socket, std::uint32_t events) override;

  btl::Outcome make_room(std::size_t copied);
  void write_or_hold();
  std::size_t write();
  std::size_t read();

  void fail(std::string reason);
  void hang_up(State next);

  // dialling.cpp
  void dial();
  void pursue(Attempt& attempt);
  void give_up(Attempt& attempt, std::string_view reason);
  void conclude_dial();
  void accept(Socket socket);
  void establish(Socket socket);
  Greeting greeting() const;

  Hub& hub_;
  State state_ = State::idle;
  bool held_ = false;
  Socket socket_;
  std::uint64_t round_of_last_write_ = 0;
  progress::Clock::time_point last_write_;
  progress::Clock::time_point stalled_since_;
  Outbox outbox_;
  Inbox inbox_;

  btl::Peer peer_;
  std::size_t rail_number_;
  Rail rail_;
  std::uint64_t dials_ = 0;
  std::uint64_t peer_dials_ = 0;
  std::vector<Attempt> attempts_;
  /// When dials cross, the lower rank's wins. The other waits here, in case that one comes to nothing.
  Socket rival_;
  std::string trouble_;  // what the dial has met so far, or why the path is down
};

}  // namespace weft::tcp
