#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <weft/btl/transport.hpp>
#include <weft/framework/catalog.hpp>
#include <weft/progress/progress.hpp>
#include <weft/runtime/launcher.hpp>

namespace weft::btl {

/// The transports that this rank runs, and which of them reach which peer.
class Transports {
 public:
  /// Opens every candidate that can run, and publishes the addresses for the launcher's next fence.
  Transports(const Catalog& catalog, runtime::Launcher& launcher);
  ~Transports();

  /// After that fence: starts the transports, and has them polled.
  void start(Receiver& receiver);
  /// Ends the polling, before the receiver goes.
  void stop() noexcept;

  /// The rails of the best transports that reach `peer`; never empty. Throws if none does.
  std::vector<Path*> rails_to(Peer peer) { return std::move(paths_to(peer, 1).front()); }
  /// The same, followed by the rails of each lower priority, up to `levels` in all.
  std::vector<std::vector<Path*>> paths_to(Peer peer, std::size_t levels = never);

  /// For messages: " on HOST".
  std::string whereabouts(Peer peer);
  bool drained() const;
  /// A line for each transport plugin that this rank does not run, with the reason.
  const std::vector<std::string>& passed_over() const noexcept { return passed_over_; }

 private:
  class Opened;
  struct Card;

  const Card& card_of(Peer peer);
  [[noreturn]] void throw_unreachable(Peer peer);

  runtime::Launcher& launcher_;
  std::vector<std::unique_ptr<Opened>> opened_;  // highest priority first
  std::vector<std::string> passed_over_;
  std::string folders_;
  std::optional<Job::Secret> secret_;
  std::unique_ptr<Card> last_card_;
};

}  // namespace weft::btl
