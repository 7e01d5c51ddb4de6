// The queue of packets to one peer, and the life of that path.
//
// A lone fragment leaves at once. Those that follow it before the next poll or flush share packets, as do those that
// wait while the library has no room.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <weft/btl/transport.hpp>
#include <weft/core/list.hpp>
#include <weft/fabric/packet.hpp>

namespace weft::btl::fabric {

class Endpoint;

/// The path to one peer.
class Link : public Path, public Listed<> {
 public:
  Link(Endpoint& endpoint, Peer to, const Traits& declared) noexcept : Path(declared), peer(to), endpoint_(endpoint) {}

  Room reserve(std::size_t header_size, std::size_t payload_size) final;
  void commit() final;
  Outcome send(Bytes header, Bytes payload, Completion& sent) final;
  void reset() final;

  /// Takes the path down. The receiver hears of it from the next poll, unless the path is reset first.
  void fail(std::string reason);
  bool down() const noexcept { return down_; }
  /// The library has let go of a packet that post() took.
  void finish(Packet& packet, bool succeeded);

  const Peer peer;

 protected:
  Endpoint& endpoint() const noexcept { return endpoint_; }
  /// Whether the packet being posted is a lone answer, so that the library is connected and has no backlog.
  bool answering() const noexcept { return heard_since_post_ && outstanding_ == 1; }

  /// Hands a packet to the library. Never called from within Endpoint::advance().
  virtual Outcome post(Packet& packet) = 0;
  /// Gives up the connection, where the library can, so that it stops using the caller's memory.
  virtual void disconnect() {}

 private:
  friend class Endpoint;

  Packet* open_packet();
  void enqueue(Packet& packet);
  void dispatch(bool another_would_fit);
  std::size_t post_queue();
  void drop_queue();
  void heard(Epoch epoch);

  Endpoint& endpoint_;
  List<Packet> queue_;
  /// Packets that are queued or posted.
  std::size_t outstanding_ = 0;
  Packet* reserved_ = nullptr;
  std::size_t reserved_end_ = 0;
  std::uint64_t last_burst_ = 0;
  Epoch epoch_ = 0;
  /// Whether it is on the endpoint's list of links with a queue.
  bool listed_ = false;
  bool down_ = false;
  bool heard_since_post_ = false;
  /// Why it is down, until the receiver has been told.
  std::optional<std::string> unreported_;
};

}  // namespace weft::btl::fabric
