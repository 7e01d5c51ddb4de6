#pragma once

#include <string>
#include <string_view>

#include <weft/btl/transports.hpp>
#include <weft/pml/engine.hpp>
#include <weft/pml/link.hpp>
#include <weft/pml/sequencer.hpp>

namespace weft::pml {

/// The plainest link: one path at a time, order restored if it can change, and any failure final. A plugin's link
/// derives from it and says which path.
class DirectLink : public Link {
 public:
  struct Shared {
    btl::Transports& transports;
  };

  btl::Room reserve(Traffic /*traffic*/, std::size_t header_size, std::size_t payload_size) override {
    return path_->reserve(header_size, payload_size);
  }

  void commit(Traffic traffic, const btl::Room& room) override {
    if (is_numbered(traffic)) [[unlikely]] {
      sequencer_.stamp(room.header);
      sequencer_.sent();
    }
    path_->commit();
  }

  btl::Outcome send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) override {
    if (is_numbered(traffic)) sequencer_.stamp(header.data());
    const btl::Outcome outcome = path_->send(header, payload, sent);
    if (is_numbered(traffic) && btl::is_accepted(outcome)) sequencer_.sent();
    return outcome;
  }

  btl::Path* remote_rail(std::uint16_t rail) override { return rail == 0 ? if_remote(path_) : nullptr; }
  std::string route() const override { return path_->name(); }
  void hang_up() override { path_->reset(); }

  template <class Deliver>
  void arrived(Bytes header, Bytes payload, Deliver deliver) {
    sequencer_.arrived(header, payload, deliver);
  }
  static Bytes header_to_place(Bytes header, std::size_t /*payload_size*/) noexcept {
    return Sequencer::is_numbered(header) ? Bytes{} : header;
  }

  void failed(btl::Path& path, std::string_view reason) {
    engine_.lose(peer_, fmt::format("{} over {}: {}", transports_.whereabouts(peer_), path.name(), reason));
  }

 protected:
  DirectLink(Shared& shared, Engine& engine, Peer peer, btl::Path& path)
      : path_(&path), transports_(shared.transports), engine_(engine), peer_(peer) {
    traits_ = path.traits;
  }

  static btl::Path* if_remote(btl::Path* path) noexcept {
    return path->traits.remote_access != btl::RemoteAccess::none ? path : nullptr;
  }

  btl::Path* path_;

 private:
  bool is_numbered(Traffic traffic) const noexcept { return !traits_.ordered && traffic == Traffic::ordered; }

  Sequencer sequencer_;
  btl::Transports& transports_;
  Engine& engine_;
  Peer peer_;
};

}  // namespace weft::pml
