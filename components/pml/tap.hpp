#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include <weft/matching/posted.hpp>
#include <weft/observer/observers.hpp>
#include <weft/pml/remote.hpp>

namespace weft::pml {

/// Turns the engine's steps into the observers' events, and keeps all the state that this takes. The engine has one
/// only while there are observers, and then sends nothing inline.
class Tap final : private request::Watcher {
 public:
  explicit Tap(const observer::Observers& observers) noexcept;
  ~Tap() override;

  // Sends.
  void started(Request& request);
  void queued(const Outgoing& send);
  void emitted(const Outgoing& send);
  void settled(const Outgoing& send);

  // Receives. Each comes before the engine's own step.
  void receiving(Request& request, matching::UnexpectedQueue& unexpected);
  void receiving_claimed(Request& request, const Message& message);
  void continued(const Request& request);

  // Messages.
  /// Takes the place of PostedQueue::match().
  matching::Posted* match(matching::PostedQueue& posted, Peer from, Envelope envelope, std::size_t size,
                          std::uint8_t flags);
  /// The message that match() last found no receive for.
  void kept(const Message& message);
  void claimed(const Message& message);
  void dropped(const Message& message);

 private:
  using Event = observer::Event;
  using Transfer = observer::Transfer;

  /// A request's latest start.
  struct Run {
    Transfer transfer;
    bool posted = false;
    bool receiving = false;
    bool completed = false;
    bool notified = false;
  };
  struct Counts {
    std::uint64_t sent = 0;
    std::uint64_t arrived = 0;
  };

  void completed(const Request& request) noexcept override;
  void released(const Request& request) noexcept override;

  static void take_on(Run& run, const Transfer& message) noexcept;
  void hand_over(const Message& message, Run& run);

  const observer::Observers& observers_;
  std::vector<Run> runs_;  // by the request's id
  std::unordered_map<const Outgoing*, Transfer> sends_;
  std::unordered_map<const Message*, Transfer> messages_;
  std::unordered_map<Peer, Counts> counts_;
  Transfer arriving_{};
  std::uint64_t starts_ = 0;
};

/// Brings every rank's part of each observer's report to rank 0, one at a time. Collective over the job.
void gather_reports(std::vector<observer::Report> reports, observer::Place place);

}  // namespace weft::pml
