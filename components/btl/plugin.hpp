// All that a transport plugin includes. It exports one descriptor:
//
//   weft::btl::Offer open_tcp(const weft::Settings& settings, weft::btl::Job& job) {
//     if (job.size() == 1) return weft::Decline{"the job has one rank"};
//     return std::make_unique<TcpTransport>(settings, job);
//   }
//
//   extern "C" const weft::btl::Plugin weft_plugin{
//       .name = "tcp", .summary = "TCP sockets", .priority = 20, .parameters = {eager_limit}, .open = open_tcp};
#pragma once

#include <string_view>

#include <weft/btl/transport.hpp>
#include <weft/framework/plugin.hpp>

namespace weft::btl {

/// A transport, `{transport, priority}` to rank it by what was found on this host, or a Decline.
using Offer = weft::Offer<Transport>;

struct Kind {
  static constexpr KindInfo info{
      .name = "btl",
      .interface_version = "1",
      .help = "Transports to use. Each peer is reached by the one of highest priority that can reach it.",
  };
  /// The settings and the job outlive the transport.
  using Factory = Offer(const Settings&, Job&);
};

using Plugin = weft::Plugin<Kind>;

/// The user's setting of `parameter`, or else the limit that suits the network. Every peer may send one message ahead
/// however little credit it has, so in a large job that one falls, as far as 128 KiB.
std::size_t eager_limit_for(const Job& job, const Settings& settings, const SizeParameter& parameter,
                            std::size_t suited);

/// For a transport that wraps another: opens that one, even if the `btl` list leaves it out.
/// Throws if there is no such plugin.
Offer open_transport(std::string_view name, const Settings& settings, Job& job);

}  // namespace weft::btl
