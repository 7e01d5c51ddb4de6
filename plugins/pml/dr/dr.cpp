#include <algorithm>

#include <weft/framework/log.hpp>
#include <weft/pml/bound_engine.hpp>
#include <weft/pml/plugin.hpp>

#include "channel.hpp"

namespace weft::pml::dr {
namespace {

constexpr DurationParameter timeout{
    .name = "pml_dr_timeout",
    .default_value = 60s,
    .min = 1s,
    .help = "How long every path to a peer may be down before the peer is given up.",
};

/// How soon the helper thread starts to answer for a rank that has gone off computing. Far less than a rail's patience.
constexpr Clock::duration absence_limit = 25ms;

class ReliableLink final : public Channel, public Listed<ReliableLink> {
 public:
  struct Shared {
    btl::Transports& transports;
    Clock::duration timeout;
    Stores stores{};
    std::vector<ReliableLink*> all{};
    List<ReliableLink, ReliableLink> busy{};  ///< Those that have work or a timer.
    bool closing = false;
  };

  ReliableLink(Shared& shared, Engine& engine, Peer peer)
      : Channel(shared.stores, shared.transports.paths_to(peer), shared.timeout),
        shared_(shared),
        engine_(engine),
        peer_(peer) {
    shared.all.push_back(this);
  }

  std::size_t advance(Time time) {
    const std::size_t events = poll(time);
    if (is_blocked()) progress::poll_within();
    if (deadline() == Time::max() && !is_blocked() && std::exchange(busy_, false)) {
      shared_.busy.erase(shared_.busy.iterator_to(*this));
    }
    return events;
  }

  void report() const {
    if (const Repairs& made = repairs(); made != Repairs{}) {
      log::warning("pml/dr repaired the link to rank {}{} over {}: {} damaged, {} resent, {} duplicates, {} rails lost",
                   peer_, shared_.transports.whereabouts(peer_), route(), made.damaged, made.resent, made.duplicates,
                   made.rails_lost);
    }
  }

 private:
  Time now() const override { return Clock::now(); }

  void needs_poll(bool at_once) override {
    if (!std::exchange(busy_, true)) shared_.busy.push_back(*this);
    if (at_once) progress::poll_within();
  }

  void rail_changed(const Rail& rail) override {
    // An interface that never led to the peer is nobody's cable to change, and nor is a peer that has finished.
    const log::Level level = rail.proven && !shared_.closing ? log::Level::warning : log::Level::info;
    if (!log::enabled(level)) return;
    log::print(level, "pml/dr: {} to rank {}{} is {}{}", rail.path->name(), peer_,
               shared_.transports.whereabouts(peer_), rail.up ? "back" : "down: ", rail.trouble);
  }

  void gave_up(std::string_view tried) override {
    engine_.lose(peer_, fmt::format("{}: no path has worked for {:g} s (pml_dr_timeout); tried {}",
                                    shared_.transports.whereabouts(peer_),
                                    std::chrono::duration<double>(shared_.timeout).count(), tried));
  }

  Shared& shared_;
  Engine& engine_;
  Peer peer_;
  bool busy_ = false;
};

class ReliableEngine final : public BoundEngine<ReliableLink> {
 public:
  using BoundEngine::BoundEngine;

  std::size_t poll() override {
    progress::poll_within(absence_limit);
    return advance_links() + advance();
  }

  Clock::duration prepare_to_sleep() override {
    Clock::duration limit = Engine::prepare_to_sleep();
    if (advance_links() > 0) return 0s;  // the engine may just have sent something, whose timer starts here
    const Time time = Clock::now();
    for (const ReliableLink& link : shared().busy) {
      if (link.deadline() != Time::max())
        limit = std::min(limit, std::max<Clock::duration>(link.deadline() - time, 0s));
    }
    progress::flush();
    return limit;
  }

  void begin_closing() override {
    shared().closing = true;
    std::ranges::for_each(shared().all, &ReliableLink::report);
  }

 private:
  std::size_t advance_links() {
    auto& busy = shared().busy;
    if (busy.empty()) return 0;
    const Time time = Clock::now();
    std::size_t events = 0;
    for (auto next = busy.begin(); next != busy.end();) events += next++->advance(time);
    return events;
  }
};

Offer open(const Settings& settings, btl::Transports& transports, const EngineOptions& options) {
  return std::make_unique<ReliableEngine>(options, transports, settings.get(timeout));
}

}  // namespace

extern "C" const Plugin weft_plugin{.name = "dr",
                                    .summary = "Checksums, retransmission and failover, for networks that fail",
                                    .priority = 10,
                                    .parameters = {timeout},
                                    .protects = true,
                                    .open = open};

}  // namespace weft::pml::dr
