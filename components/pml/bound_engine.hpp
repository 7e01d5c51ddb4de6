#pragma once

#include <memory>
#include <utility>

#include <weft/core/copy.hpp>
#include <weft/pml/engine.hpp>

namespace weft::pml {

/// The engine over one kind of Link: a whole PML. The paths that small messages take call the link directly.
template <class BoundLink>
class BoundEngine : public Engine {
 public:
  template <class... Args>
  explicit BoundEngine(const EngineOptions& options, Args&&... shared)
      : Engine(options), shared_{std::forward<Args>(shared)...} {}
  ~BoundEngine() override { disconnect(); }

  bool try_send(Peer to, const Envelope& envelope, Bytes payload) final {
    auto* remote = static_cast<Linked*>(known(to));
    if (remote == nullptr || payload.size() >= remote->inline_below || remote->credit <= 0) [[unlikely]] {
      return false;
    }
    const btl::Room room = remote->bound.reserve(Traffic::ordered, sizeof(wire::Whole), payload.size());
    if (room.outcome != btl::Outcome::done || room.payload.size() != payload.size()) [[unlikely]] {
      return false;
    }
    datatype::copy_run(room.payload.data(), payload.data(), payload.size(), datatype::Sharing::other_core);
    // Field by field: the envelope was just stored that way, and a wider load would stall on it.
    store(room.header, wire::Common{wire::Type::whole});
    store(room.header + offsetof(wire::Whole, envelope.context), envelope.context);
    store(room.header + offsetof(wire::Whole, envelope.source), envelope.source);
    store(room.header + offsetof(wire::Whole, envelope.tag), envelope.tag);
    remote->bound.commit(Traffic::ordered, room);
    remote->credit -= static_cast<std::int64_t>(payload.size() + wire::envelope_cost);
    return true;
  }

  void send(Request& request) final {
    const datatype::Buffer& buffer = request.buffer();
    if (request.kind() != request::Kind::synchronous_send && buffer.contiguous() &&
        try_send(request.peer, request.envelope, {buffer.data(), buffer.size()})) {
      request.complete();
    } else {
      send_later(request);
    }
  }

  void arrived(Peer from, Bytes header, Bytes payload) final {
    Linked& remote = linked(from);
    remote.bound.arrived(header, payload, [&](Bytes inner, Bytes data) { deliver(remote, inner, data); });
  }

  std::byte* destination(Peer from, Bytes header, std::size_t payload_size) final {
    Linked& remote = linked(from);
    return remote.bound.lands_in_place() ? destination_of(remote, header, payload_size) : nullptr;
  }

  void failed(Peer peer, btl::Path& path, std::string_view reason) final { linked(peer).bound.failed(path, reason); }

 protected:
  typename BoundLink::Shared& shared() noexcept { return shared_; }

 private:
  struct Linked final : Remote {
    Linked(typename BoundLink::Shared& shared, Engine& engine, Peer rank) : Remote(rank), bound(shared, engine, rank) {}
    Link& link() noexcept override { return bound; }

    BoundLink bound;
  };

  Linked& linked(Peer peer) { return static_cast<Linked&>(remote(peer)); }
  std::unique_ptr<Remote> connect(Peer peer) final { return std::make_unique<Linked>(shared_, *this, peer); }

  typename BoundLink::Shared shared_;
};

}  // namespace weft::pml
