#pragma once

#include <memory>
#include <vector>

#include <weft/pml/direct_link.hpp>

#include "rails.hpp"

namespace weft::pml::ob1 {

/// All the rails of the best transports. With only one, it is a direct link.
class StripedLink final : public DirectLink {
 public:
  StripedLink(Shared& shared, Engine& engine, Peer peer)
      : StripedLink(shared, engine, peer, shared.transports.rails_to(peer)) {}

  btl::Room reserve(Traffic traffic, std::size_t header_size, std::size_t payload_size) override {
    return rails_ == nullptr ? DirectLink::reserve(traffic, header_size, payload_size)
                             : reserve_on_any(traffic, header_size, payload_size);
  }

  void commit(Traffic traffic, const btl::Room& room) override {
    if (rails_ != nullptr) [[unlikely]] {
      rails_->carried(traffic, room.payload.size());
    }
    DirectLink::commit(traffic, room);
  }

  btl::Outcome send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) override {
    if (rails_ == nullptr) return DirectLink::send(traffic, header, payload, sent);
    btl::Outcome outcome = btl::Outcome::retry;
    const auto accepts = [&](btl::Path& path) {
      path_ = &path;
      return btl::is_accepted(outcome = DirectLink::send(traffic, header, payload, sent));
    };
    if (!rails_->offer(traffic, accepts)) return btl::Outcome::retry;
    rails_->carried(traffic, payload.size());
    return outcome;
  }

  // A key serves one rail, so gets and puts share the rails message by message.
  std::uint16_t next_remote_rail() override { return rails_ == nullptr ? 0 : remote_turn_++ % rails_->all().size(); }

  btl::Path* remote_rail(std::uint16_t rail) override {
    if (rails_ == nullptr) return DirectLink::remote_rail(rail);
    return rail < rails_->all().size() && !rails_->all()[rail].dropped ? if_remote(rails_->all()[rail].path) : nullptr;
  }

  std::string route() const override {
    if (rails_ == nullptr) return DirectLink::route();
    std::string names;
    for (const Rails::Rail& rail : rails_->all()) names += (names.empty() ? "" : " + ") + rail.path->name();
    return names;
  }

  void hang_up() override {
    if (rails_ == nullptr) return DirectLink::hang_up();
    for (const Rails::Rail& rail : rails_->all()) rail.path->reset();
  }

  void failed(btl::Path& path, std::string_view reason) {
    if (rails_ == nullptr ? &path == path_ : !rails_->drop(path)) DirectLink::failed(path, reason);
  }

 private:
  /// Small enough that a message of a few times this is spread over the rails.
  static constexpr std::size_t stripe_size = 128_KiB;

  StripedLink(Shared& shared, Engine& engine, Peer peer, const std::vector<btl::Path*>& paths)
      : DirectLink(shared, engine, peer, *paths.front()) {
    if (paths.size() == 1) return;
    rails_ = std::make_unique<Rails>(paths);
    traits_.ordered = false;
    for (const btl::Path* path : paths) {
      traits_.eager_limit = std::min(traits_.eager_limit, path->traits.eager_limit);
      traits_.max_payload = std::min({traits_.max_payload, path->traits.max_payload, stripe_size});
      traits_.in_place_from = std::max(traits_.in_place_from, path->traits.in_place_from);
      traits_.shared_memory &= path->traits.shared_memory;
    }
  }

  [[gnu::noinline]] btl::Room reserve_on_any(Traffic traffic, std::size_t header_size, std::size_t payload_size) {
    btl::Room room{btl::Outcome::retry};
    const auto accepts = [&](btl::Path& path) {
      path_ = &path;
      room = path.reserve(header_size, payload_size);
      return room.outcome == btl::Outcome::done;
    };
    return rails_->offer(traffic, accepts) ? room : btl::Room{btl::Outcome::retry};
  }

  std::unique_ptr<Rails> rails_;
  std::uint16_t remote_turn_ = 0;
};

}  // namespace weft::pml::ob1
