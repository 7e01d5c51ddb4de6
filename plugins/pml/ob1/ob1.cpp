#include <weft/pml/bound_engine.hpp>
#include <weft/pml/plugin.hpp>

#include "striped_link.hpp"

namespace weft::pml::ob1 {
namespace {

constexpr ChoiceParameter remote_protocol{
    .name = "pml_ob1_remote_protocol",
    .default_value = "get",
    .choices = {"get", "put", "none"},
    .help =
        "How a large message crosses a transport that can reach remote memory: the receiver reads it, the sender "
        "writes it in pieces, or it goes as fragments all the same.",
};

Offer open(const Settings& settings, btl::Transports& transports, const EngineOptions& defaults) {
  EngineOptions options = defaults;
  options.remote_protocol = settings.get_as<RemoteProtocol>(remote_protocol);
  return std::make_unique<BoundEngine<StripedLink>>(options, transports);
}

}  // namespace

extern "C" const Plugin weft_plugin{.name = "ob1",
                                    .summary = "Every rail to each peer, with get and put where they are offered",
                                    .priority = 20,
                                    .parameters = {remote_protocol},
                                    .open = open};

}  // namespace weft::pml::ob1
