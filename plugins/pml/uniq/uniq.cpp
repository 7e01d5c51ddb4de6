#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include <weft/pml/bound_engine.hpp>
#include <weft/pml/direct_link.hpp>
#include <weft/pml/plugin.hpp>

namespace weft::pml::uniq {
namespace {

using btl::Outcome;
using progress::Clock;

/// One rail of the best transport, and nothing else. It is the first, unless that leads nowhere.
class SingleLink final : public DirectLink {
 public:
  SingleLink(Shared& shared, Engine& engine, Peer peer)
      : SingleLink(shared, engine, peer, shared.transports.rails_to(peer)) {}

  btl::Room reserve(Traffic traffic, std::size_t header_size, std::size_t payload_size) override {
    if (!alternatives_.empty()) [[unlikely]] {
      if (!choose()) return {Outcome::retry};
    }
    return DirectLink::reserve(traffic, header_size, payload_size);
  }

  Outcome send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) override {
    return alternatives_.empty() || choose() ? DirectLink::send(traffic, header, payload, sent) : Outcome::retry;
  }

  void failed(btl::Path& path, std::string_view reason) {
    if (&path == path_ && alternatives_.empty()) return DirectLink::failed(path, reason);
    if (&path == path_) path_ = alternatives_.front();
    std::erase_if(alternatives_, [&](const btl::Path* other) { return other == &path || other == path_; });
  }

 private:
  /// The first rail has this long to connect alone, so that both ends settle on it if it works.
  static constexpr auto head_start = std::chrono::milliseconds(100);

  SingleLink(Shared& shared, Engine& engine, Peer peer, const std::vector<btl::Path*>& rails)
      : DirectLink(shared, engine, peer, *rails.front()) {
    std::copy_if(rails.begin() + 1, rails.end(), std::back_inserter(alternatives_),
                 [this](const btl::Path* rail) { return can_stand_in(rail->traits); });
  }

  /// The engine has gone by the first rail's traits, and a key serves only the rail that made it.
  bool can_stand_in(const btl::Traits& other) const noexcept {
    return other.max_payload == traits_.max_payload && other.in_place_from == traits_.in_place_from &&
           other.ordered == traits_.ordered && traits_.remote_access == btl::RemoteAccess::none &&
           other.remote_access == btl::RemoteAccess::none;
  }

  /// Settles on the first rail that has room for a fragment, if any has.
  [[gnu::noinline]] bool choose() {
    const auto has_room = [](btl::Path* rail) { return rail->reserve(1, 0).outcome == Outcome::done; };
    if (!has_room(path_)) {
      if (!first_tried_) first_tried_ = Clock::now();
      if (Clock::now() - *first_tried_ < head_start) return false;
      const auto found = std::ranges::find_if(alternatives_, has_room);
      if (found == alternatives_.end()) return false;
      path_ = *found;
    }
    alternatives_.clear();
    return true;
  }

  std::vector<btl::Path*> alternatives_;  // empty once the choice is made
  std::optional<Clock::time_point> first_tried_;
};

Offer open(const Settings& /*settings*/, btl::Transports& transports, const EngineOptions& options) {
  return std::make_unique<BoundEngine<SingleLink>>(options, transports);
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "uniq", .summary = "One transport for each peer, and no scheduling", .priority = 0, .open = open};

}  // namespace weft::pml::uniq
