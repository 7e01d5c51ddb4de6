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
    if (envelope.context == remote->model_out.context && envelope.source == remote->model_out.source &&
        payload.size() <= largest_brief) [[likely]] {
      return emit(*remote, wire::Brief{.tag = envelope.tag}, payload);
    }
    return try_send_whole(*remote, envelope, payload);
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

  [[gnu::flatten]] void arrived(Peer from, Bytes header, Bytes payload) final {
    Linked& remote = linked(from);
    remote.bound.arrived(header, payload, [&](Bytes inner, Bytes data) { deliver(remote, inner, data); });
  }

  std::byte* destination(Peer from, Bytes header, std::size_t payload_size) final {
    Linked& remote = linked(from);
    const Bytes inner = remote.bound.header_to_place(header, payload_size);
    return inner.empty() ? nullptr : destination_of(remote, inner, payload_size);
  }

  void failed(Peer peer, btl::Path& path, std::string_view reason) final { linked(peer).bound.failed(path, reason); }

 protected:
  typename BoundLink::Shared& shared() noexcept { return shared_; }

 private:
  struct Linked final : Remote {
    Linked(typename BoundLink::Shared& shared, Engine& engine, Peer rank) : Remote(rank), bound(shared, engine, rank) {
      link_ = &bound;
    }

    BoundLink bound;
  };

  /// Beyond this a shorter header gains nothing, and a full one lets a transport ask where the payload belongs.
  static constexpr std::size_t largest_brief = 4_KiB;

  template <class Header>
  [[gnu::always_inline]] static bool emit(Linked& to, const Header& header, Bytes payload) {
    const btl::Room room = to.bound.reserve(Traffic::ordered, sizeof header, payload.size());
    if (room.outcome != btl::Outcome::done || room.payload.size() != payload.size()) [[unlikely]] {
      return false;
    }
    datatype::copy_run(room.payload.data(), payload.data(), payload.size(), datatype::Sharing::other_core);
    wire::write(room.header, header);
    to.bound.commit(Traffic::ordered, room);
    to.credit -= static_cast<std::int64_t>(payload.size() + wire::envelope_cost);
    return true;
  }

  [[gnu::noinline]] static bool try_send_whole(Linked& to, const Envelope& envelope, Bytes payload) {
    const bool is_model = payload.size() <= largest_brief;
    wire::Whole whole{.envelope = {envelope.context, envelope.source, envelope.tag}};
    whole.common.flags = is_model ? wire::model : 0;
    if (!emit(to, whole, payload)) return false;
    if (is_model) to.model_out = whole.envelope;
    return true;
  }

  Linked& linked(Peer peer) { return static_cast<Linked&>(remote(peer)); }
  std::unique_ptr<Remote> connect(Peer peer) final { return std::make_unique<Linked>(shared_, *this, peer); }

  typename BoundLink::Shared shared_;
};

}  // namespace weft::pml
