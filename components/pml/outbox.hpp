#pragma once

#include <cstddef>

#include <weft/pml/remote.hpp>
#include <weft/pml/tap.hpp>
#include <weft/pml/tickets.hpp>

namespace weft::pml {

/// How a large contiguous message crosses a link that prefers remote access to fragments.
enum class RemoteProtocol : std::uint8_t { get, put, none };

/// The sending half of the engine: everything that could not leave at once, and all retrying.
class Outbox {
 public:
  Outbox(RemoteProtocol protocol, Tap* tap) noexcept : protocol_(protocol), tap_(tap) {}

  /// Readies a peer that is new.
  void admit(Remote& remote, std::size_t credit) noexcept;

  void send(Remote& to, Request& request);
  void cancel(Outgoing& send);
  static void detach(Outgoing& send) noexcept;
  /// Sends now if there is room, and otherwise before anything else.
  void send_control(Remote& to, const wire::Control& control, const btl::Key* key = nullptr);
  void send_done(Remote& to, wire::Ticket ticket);

  // What receivers say.
  void on_pull(Remote& from, const wire::Control& pull, Bytes header);
  void on_done(Remote& from, wire::Ticket ticket);
  void on_withdrawn(Remote& from, const wire::Control& withdrawn);
  void on_credit(Remote& from, const wire::Control& credit);

  /// Fails every send to a peer that has a `failure`.
  void abandon(Remote& remote);

  /// Whether no send needs polling.
  bool idle() const noexcept { return sends_ == 0 && backlogged_.empty(); }
  /// Whether nothing waits for room or credit. Sends may still wait for their receives.
  bool drained() const noexcept { return backlogged_.empty(); }
  std::size_t poll();
  /// How long the process may sleep before a blocked send is due to be copied.
  progress::Clock::duration patience() const noexcept;

  template <class Visit>
  void for_each(Visit visit) {
    tickets_.for_each(visit);
  }

 private:
  friend struct Outgoing;

  static List<Outgoing>& list_for(Remote& remote, Outgoing::Stage stage) noexcept;
  static void move(Outgoing& send, Outgoing::Stage stage) noexcept;

  void fund(Remote& remote);
  void fund(Outgoing& send);
  void choose_protocol(Outgoing& send);
  void offer_memory(Outgoing& send) const;
  /// Brings a peer's place in the backlog, and its fast path, up to date with its lists.
  void review(Remote& remote) noexcept {
    if (remote.inline_below == 0 || remote.backlogged || remote.has_backlog()) review_change(remote);
  }
  void review_change(Remote& remote) noexcept;
  void relieve(Remote& remote);
  void set_busy(Outgoing& send, bool busy) noexcept;
  void settle(Outgoing& send);
  void ask_for_polls() const noexcept;

  // emitting.cpp
  std::size_t pump(Remote& remote);
  bool emit_ordered(Outgoing& send);
  bool emit_put(Outgoing& send);
  void end_put(Outgoing& send);

  RemoteProtocol protocol_;
  Tap* tap_;
  BlockCache copies_;
  Tickets<Outgoing> tickets_;
  List<Remote> backlogged_;
  std::size_t sends_ = 0;  // that are busy
  std::size_t network_sends_ = 0;
};

}  // namespace weft::pml
