// All that a protocol plugin needs to describe itself.
#pragma once

#include <weft/btl/transports.hpp>
#include <weft/framework/plugin.hpp>
#include <weft/pml/engine.hpp>

namespace weft::pml {

using Offer = weft::Offer<Pml>;

struct PluginKind {
  static constexpr KindInfo info{
      .name = "pml",
      .help = "Protocols to choose from. The one of highest priority that can run is used.",
      .must_match = true,
  };
  /// No path can be asked for until the PML is first called. The transports outlive it.
  using Factory = Offer(const Settings&, btl::Transports&, const EngineOptions&);
};

using Plugin = weft::Plugin<PluginKind>;

}  // namespace weft::pml
