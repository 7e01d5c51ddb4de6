// The engine's records: one for each peer that has talked, and one for each message that takes more than a moment.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include <boost/intrusive/set.hpp>

#include <weft/core/block_cache.hpp>
#include <weft/core/list.hpp>
#include <weft/datatype/copy_run.hpp>
#include <weft/pml/link.hpp>
#include <weft/pml/pml.hpp>
#include <weft/pml/wire.hpp>
#include <weft/request/buffered_space.hpp>

namespace weft::pml {

class Inbox;
class Outbox;
struct Incoming;
struct Remote;

/// A send that the PML is not done with.
struct Outgoing final : Listed<>, btl::Completion {
  /// Which of its Remote's lists it is in.
  enum class Stage : std::uint8_t { none, unfunded, queued, streaming };

  Outgoing(Outbox& owner, Remote& to, Request& started) noexcept
      : outbox(owner),
        remote(to),
        request(&started),
        data(started.buffer()),
        envelope(started.envelope),
        attended(started.is_attended()) {}
  void completed(bool succeeded) override;

  bool is(wire::Flag flag) const noexcept { return (flags & flag) != 0; }
  /// Lets the request go if the message has been copied, and no transport still reads the original.
  void release_if_copied();

  Outbox& outbox;
  Remote& remote;
  Request* request;  ///< Null once the request has been let go.
  datatype::Buffer data;
  Envelope envelope;
  wire::Ticket ticket = 0;
  wire::Ticket receiver = 0;

  /// The range that is being sent, and how far that has got.
  std::size_t begin = 0;
  std::size_t offset = 0;
  std::size_t end = 0;
  /// Operations that a transport has yet to complete. A whole word, or GCC tests it and `stage` in one load, which
  /// stalls.
  std::size_t posted = 0;

  std::uint16_t rail = 0;
  std::uint8_t flags = 0;
  Stage stage = Stage::none;
  bool attended;
  bool busy = false;  ///< Until all that is left is to hear that a receive has matched it.
  bool opened = false;
  bool awaits_answer = false;
  bool pulled = false;
  bool withdrawing = false;
  bool relieved = false;
  bool put_failed = false;

  std::optional<request::BufferedSpace::Block> buffered;
  BlockCache::Block copy;
  std::unique_ptr<btl::Exposure> exposure;
  std::unique_ptr<btl::Key> target;  ///< Set while the range is being put.
};

/// A message that waits for its receive, with as much of its payload as came unasked.
struct alignas(64) Arrival final : Message {
  explicit Arrival(Envelope sent, std::size_t message_size) noexcept {
    envelope = sent;
    size = message_size;
  }

  /// Null if the whole message is here and the sender expects no answer.
  Incoming* rest = nullptr;
  /// Owned, from the Inbox's pool. Null if the payload is in `small`.
  BlockCache::Block* block = nullptr;
  std::array<std::byte, 32> small;

  bool is_whole_within(std::size_t room) const noexcept { return rest == nullptr && size <= room; }
  std::byte* payload() noexcept { return block != nullptr ? block->bytes().data() : small.data(); }
};

/// A place among the messages that their sender can still withdraw. It is given up on destruction.
using Withdrawable = boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>,
                                                     boost::intrusive::optimize_size<true>>;

/// A message that began with an Opening and is not over. It has an `arrival` until it has a `request`.
struct Incoming final : Listed<>, Withdrawable, btl::Completion {
  struct SendersTicket {
    using type = wire::Ticket;
    type operator()(const Incoming& message) const noexcept { return message.opening.sender; }
  };

  Incoming(Inbox& owner, Remote& from, const wire::Opening& header) noexcept
      : inbox(owner), remote(from), opening(header) {}
  void completed(bool succeeded) override;

  bool is(wire::Flag flag) const noexcept { return (opening.common.flags & flag) != 0; }

  Inbox& inbox;
  Remote& remote;
  wire::Opening opening;
  wire::Ticket ticket = 0;
  Arrival* arrival = nullptr;
  Request* request = nullptr;

  std::size_t eager_size = 0;  ///< What comes unasked,
  std::size_t eager_held = 0;  ///< and how much of that has.
  std::size_t wanted = 0;      ///< What the receive has room for.

  /// The range that the sender was asked for, less what has been taken over from its end, and how much has come.
  std::size_t pull_begin = 0;
  std::size_t pull_end = 0;
  std::size_t pulled = 0;
  /// The range that is still to be read with get.
  std::size_t get_begin = 0;
  std::size_t get_end = 0;
  std::uint32_t posted = 0;
  bool get_failed = false;
  bool listed = false;  ///< In the Inbox's list of those that need polling.
  bool may_take_over = false;
  bool owes_done = false;

  std::optional<btl::Key> key;
  std::unique_ptr<btl::Exposure> exposure;
};

/// What the engine knows of one peer. BoundEngine adds the link.
struct Remote : Listed<> {
  explicit Remote(Peer rank) noexcept : peer(rank) {}
  virtual ~Remote() = default;

  Link& link() const noexcept { return *link_; }
  bool messages_wait() const noexcept { return !queue.empty() || !unfunded.empty(); }
  bool has_backlog() const noexcept { return messages_wait() || !streams.empty() || !controls.empty(); }
  /// Whether the next message's protocol can be chosen now.
  bool can_fund() const noexcept { return credit > 0 || refused; }

  /// A payload smaller than this may go at once. 0 while earlier messages wait, so that it cannot overtake them.
  std::size_t inline_below = 0;
  /// Eager bytes that may still be sent. The last message may overdraw it.
  std::int64_t credit = 0;
  /// Credit that the peer has spent and not been given back.
  std::size_t owed = 0;
  /// The context and source that a Brief stands for, each way. No message has a negative source.
  Envelope model_out{0, any_source, 0};
  Envelope model_in{0, any_source, 0};
  /// The eager message that is arriving in pieces.
  Incoming* open = nullptr;

  /// Sends to it that the PML is not done with, and messages from it that are matched and still on their way.
  std::size_t transfers = 0;

  const Peer peer;
  datatype::Sharing sharing = datatype::Sharing::other_core;  ///< Unless the peer is this rank itself.
  bool refused = false;   ///< The peer has no credit to give, so sends go by rendezvous.
  bool refusing = false;  ///< This rank has said the same.
  bool backlogged = false;
  bool hailed = false;
  bool was_away = false;   ///< The last data that it owed was fetched without it.
  bool announced = false;  ///< The next ordered fragment's header has been acted on, and opened `open`.

  List<Outgoing> unfunded;  ///< Waiting for credit; all newer than those in `queue`.
  List<Outgoing> queue;     ///< Waiting for room for their ordered fragments.
  List<Outgoing> streams;   ///< Pulled, and waiting for room for their data.
  std::list<wire::MaybeKeyed<wire::Control>> controls;
  /// Its unexpected messages that await an answer. Tickets only grow, so adding one needs no search.
  boost::intrusive::multiset<Incoming, boost::intrusive::key_of_value<Incoming::SendersTicket>,
                             boost::intrusive::constant_time_size<false>>
      withdrawable;

  /// When the link was first seen to take nothing, and when the peer was first seen to send no data that it owes.
  std::optional<progress::Clock::time_point> blocked_since;
  std::optional<progress::Clock::time_point> silent_since;

  std::optional<MpiError> failure;

 protected:
  Link* link_ = nullptr;
};

}  // namespace weft::pml
