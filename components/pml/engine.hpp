#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include <weft/btl/foresight.hpp>
#include <weft/pml/inbox.hpp>
#include <weft/pml/outbox.hpp>
#include <weft/pml/pml.hpp>

namespace weft::pml {

struct EngineOptions {
  Peer ranks;
  std::size_t unexpected_limit;
  RemoteProtocol remote_protocol = RemoteProtocol::get;
  const observer::Observers* observers = nullptr;  ///< Null if there are none. They outlive the PML.
  Peer rank = proc_null;                           ///< This process's.
};

/// Requests, matching, flow control and the eager and rendezvous protocols, for every PML. BoundEngine joins it to a
/// link, and holds the few calls that have to be compiled together with one.
class Engine : public Pml, public btl::Foresight {
 public:
  bool try_receive(Envelope pattern, WritableBytes into, request::Status& status) final;
  void receive(Request& request) final;
  void cancel(Request& request) final;
  void detach(Request& request) final;
  Message* find(Envelope pattern) final {
    probing_ = true;
    return inbox_.find(pattern);
  }
  void claim(Message& message) final { inbox_.claim(message); }
  bool try_receive_claimed(Message& message, WritableBytes into) final {
    return inbox_.try_receive_claimed(message, into);
  }
  void receive_claimed(Request& request, Message& message) final { inbox_.receive_claimed(request, message); }
  std::vector<const Message*> unexpected() final;
  const MpiError* failure_of(Peer peer) const noexcept final;
  bool hail(Peer peer) final;
  bool shares_memory_with(Peer peer) final { return remote(peer).link().traits().shared_memory; }
  std::string route_to(Peer peer) final { return remote(peer).link().route(); }
  bool drained() override;
  bool expects_from(Peer peer) final;

  std::size_t poll() override;
  progress::Clock::duration prepare_to_sleep() override;

  /// For a link that can no longer reach its peer: fails all that waits for it, at the next poll.
  void lose(Peer peer, std::string_view reason);

 protected:
  explicit Engine(const EngineOptions& options);
  ~Engine() override;

  virtual std::unique_ptr<Remote> connect(Peer peer) = 0;
  /// Destroys the links. For a derived class whose members they need.
  void disconnect() noexcept;

  /// Null if the two have not talked yet.
  Remote* known(Peer peer) const noexcept { return remotes_[peer].get(); }
  Remote& remote(Peer peer) { return known(peer) != nullptr ? *known(peer) : meet(peer); }

  /// A poll that does not stand by, for a derived class whose links have work of their own.
  std::size_t advance();

  /// A send that could not go inline.
  void send_later(Request& request);

  [[gnu::always_inline]] void deliver(Remote& from, Bytes header, Bytes payload) {
    Envelope envelope;
    if (header.size() == sizeof(wire::Brief) && load<wire::Type>(header.data()) == wire::Type::brief &&
        from.model_in.source >= 0) [[likely]] {
      envelope = {from.model_in.context, from.model_in.source,
                  load<std::int32_t>(header.data() + offsetof(wire::Brief, tag))};
    } else if (header.size() == sizeof(wire::Whole) && load<wire::Type>(header.data()) == wire::Type::whole &&
               !from.announced) {
      const auto whole = load<wire::Whole>(header.data());
      envelope = whole.envelope;
      if ((whole.common.flags & wire::model) != 0) from.model_in = envelope;
    } else {
      return deliver_other(from, header, payload);
    }
    inbox_.on_whole(from, envelope, payload);
  }
  std::byte* destination_of(Remote& from, Bytes header, std::size_t payload_size);

 private:
  const MpiError* loss_on(const Context& context, Peer peer) const final;
  Remote& meet(Peer peer);
  void receive_or_post(Request& request);
  void deliver_other(Remote& from, Bytes header, Bytes payload);
  void lose_to(Remote& from, const wire::Violation& violation);
  void dispatch(Remote& from, Bytes header, Bytes payload);

  std::vector<std::unique_ptr<Remote>> remotes_;
  std::vector<Remote*> lost_;
  std::size_t abandoned_ = 0;  // how many of those a poll has dealt with
  bool expects_bulk_ = false;  // a large receive has been posted since the queue was last seen empty
  Peer rank_;
  bool probing_ = false;  // since the last round
  std::size_t window_;
  std::unique_ptr<Tap> tap_;
  Outbox outbox_;
  Inbox inbox_;
};

}  // namespace weft::pml
