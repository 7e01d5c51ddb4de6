#include <weft/pml/bound_engine.hpp>
#include <weft/pml/direct_link.hpp>
#include <weft/pml/plugin.hpp>

namespace weft::pml::uniq {
namespace {

/// The first rail of the best transport, and nothing else.
class SingleLink final : public DirectLink {
 public:
  SingleLink(Shared& shared, Engine& engine, Peer peer)
      : DirectLink(shared, engine, peer, *shared.transports.rails_to(peer).front()) {}

  void failed(btl::Path& path, std::string_view reason) {
    if (&path == path_) DirectLink::failed(path, reason);
  }
};

Offer open(const Settings& /*settings*/, btl::Transports& transports, const EngineOptions& options) {
  return std::make_unique<BoundEngine<SingleLink>>(options, transports);
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "uniq", .summary = "One transport for each peer, and no scheduling", .priority = 0, .open = open};

}  // namespace weft::pml::uniq
