// A make-believe job in one thread, which records what each rank sent and what each was handed.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/conformance/suite.hpp>

namespace weft::conformance {

using progress::Clock;

/// Thrown by a check that does not apply to this transport. A broken promise is an Error.
struct Skip {
  std::string reason;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> complaint, Args&&... args) {
  if (!holds) throw Error(complaint, std::forward<Args>(args)...);
}

/// Enough of a fragment to tell it from any other.
struct Fingerprint {
  Fingerprint(btl::Peer sender, Bytes header, Bytes payload);
  bool operator==(const Fingerprint&) const = default;
  std::string describe() const;

  btl::Peer from;
  std::size_t header_size, payload_size, header_hash, payload_hash;
};

class Rank;

/// A posted operation and its bytes, which are overwritten as soon as the transport lets go of them.
struct Operation final : btl::Completion {
  explicit Operation(Rank& poster) : rank(poster) {}
  void completed(bool success) override;

  Rank& rank;
  std::vector<std::byte> bytes;
  bool posted = false;
  bool succeeded = false;
  int completions = 0;
};

/// One rank: the transport's job, and its receiver.
class Rank final : public btl::Job, public btl::Receiver {
 public:
  Rank(Rig& rig, btl::Peer rank) : rig_(rig), rank_(rank) {}

  btl::Peer rank() const override { return rank_; }
  btl::Peer size() const override;
  bool single_host() const override { return true; }
  bool named() const override { return true; }
  bool same_host(btl::Peer peer) override;
  std::vector<std::byte> address_of(btl::Peer peer) override;
  const Secret& secret() override;

  void arrived(btl::Peer from, Bytes header, Bytes payload) override;
  std::byte* destination(btl::Peer from, Bytes header, std::size_t payload_size) override;
  void failed(btl::Peer peer, btl::Path& path, std::string_view reason) override;

  std::size_t poll();
  void flush();
  /// Notes a callback that came from anywhere but where it may.
  void expect_polling(std::string_view callback, bool or_flushing = false);

  std::vector<Fingerprint> owed;       ///< Accepted for this rank, in order.
  std::vector<Fingerprint> forgiven;   ///< Owed until a reset, and so allowed to arrive once or never.
  std::vector<Fingerprint> delivered;  ///< In order of arrival.
  std::vector<std::string> failures;
  std::function<void(btl::Peer from)> on_arrival;
  /// What destination() has handed out, each with a guard zone after it. It answers null unless `gives_places`.
  std::list<std::vector<std::byte>> places;
  bool gives_places = false;
  /// For each of them, the fragment's place in `owed`, and how many had arrived by then.
  std::vector<std::size_t> asked_about, asked_after;
  std::deque<Operation> operations;
  std::vector<std::byte> address;
  std::unique_ptr<btl::Transport> transport;  // last, so that it goes before the memory that it may point into

  static constexpr std::size_t guard_size = 64;

 private:
  enum class Call : std::uint8_t { other, poll, flush };

  Rig& rig_;
  btl::Peer rank_;
  Call call_ = Call::other;
};

enum class Start : std::uint8_t { copy, in_place };

/// One direction of one rail. Each fragment that it accepts has bytes of its own, and is owed to the far end.
struct Link {
  bool offers(Start start) const { return start == Start::copy || path.traits.in_place_from != btl::never; }
  /// One attempt. The payload is cut to what the path takes.
  btl::Outcome offer(Start start, std::size_t header_size, std::size_t payload_size) const;
  /// Polls until the fragment is accepted.
  void send(Start start, std::size_t header_size, std::size_t payload_size) const;
  /// Offers fragments without polling, until one is refused or a generous amount has been taken.
  void fill(Start start) const;

  Rig& rig;
  Rank& from;
  Rank& to;
  btl::Path& path;
};

class Rig {
 public:
  Rig(const Opener& open, Clock::duration patience, btl::Peer size = 3);

  Rank& operator[](btl::Peer rank) { return ranks_.at(static_cast<std::size_t>(rank)); }
  std::deque<Rank>& ranks() { return ranks_; }

  std::vector<Link> rails(btl::Peer from, btl::Peer to);
  /// The first rail. Skips the check if there is none.
  Link link(btl::Peer from, btl::Peer to);
  /// From rank 0 to rank 1, or to itself if the transport reaches no other rank.
  Link link();
  Link reverse(const Link& forward) { return link(forward.to.rank(), forward.from.rank()); }

  /// Polls every rank, or `only` one. `what` ends the sentence "gave up waiting for".
  void poll_until(std::string_view what, const std::function<bool()>& done, Rank* only = nullptr);
  /// The same, but a rank that finds nothing to do sleeps, and is polled again only when its transport wakes it.
  /// `work` runs after each poll of `busy`, which is woken first.
  void sleep_until(std::string_view what, const std::function<bool()>& done, Rank& busy,
                   const std::function<void()>& work);
  bool all_arrived() const;
  /// Waits for everything outstanding, and requires that just what was owed has arrived, intact and once.
  void settle();

  /// Notes a fault seen in a callback, to be thrown once the transport has returned.
  void complain(std::string complaint);
  /// Fills memory with bytes that differ from call to call.
  void scribble(WritableBytes memory);

  btl::Job::Secret secret{};
  bool started = false;
  bool failures_expected = false;

 private:
  void wait(std::string_view what, const std::function<bool()>& done, const std::function<void()>& step);

  Clock::duration patience_;
  std::uint64_t noise_ = 0;
  std::string complaint_;
  /// For each sleeping rank, when it wakes unprompted.
  std::vector<std::optional<Clock::time_point>> alarms_;
  std::vector<int> descriptors_;
  std::deque<Rank> ranks_;
};

/// Whether a descriptor can be read at once.
bool readable(int descriptor);

}  // namespace weft::conformance
