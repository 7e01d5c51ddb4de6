// Addresses: which ones this host offers, and which of them lead to a peer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::tcp {

/// An IP address within its subnet. IPv4 is held in its IPv4-mapped form, so that one set of rules serves both.
struct Ip {
  /// Reads "10.1.0.0/16", "fd00::/64" or a bare address.
  static std::optional<Ip> parse(std::string_view text);

  bool is_v4() const;
  bool is_loopback() const;
  /// Whether `other` lies in this one's subnet.
  bool covers(const Ip& other) const;
  std::string text() const;

  std::array<std::uint8_t, 16> bytes{};
  std::uint8_t prefix = 128;
};

/// Where a rank listens. A list of these is its published address.
struct Endpoint {
  std::string text() const;

  Ip ip;
  std::uint8_t named = 0;  ///< Whether the user asked for it, which makes it a rail even within the host.
  std::uint16_t port = 0;
  std::uint32_t interface = 0;  ///< Equal for the endpoints of one interface.
  std::uint32_t megabits = 0;
};

struct LocalEndpoint : Endpoint {
  std::string interface_name;
};

struct Route {
  std::optional<Ip> source;  ///< Left to the kernel if absent.
  Endpoint target;
};

/// An interface here and one at the peer, and the ways to connect them, which are tried side by side.
struct Rail {
  std::string name;
  std::uint32_t megabits = 0;
  std::vector<Route> routes;
};

/// Throws unless `item` is a subnet or could be an interface's name.
void check_interface_item(std::string_view item);

/// The loopback address, found without asking the kernel.
LocalEndpoint loopback_endpoint();
/// The addresses of the interfaces that are up, less link-local IPv6. They have no ports yet.
std::vector<LocalEndpoint> host_endpoints();
/// Those that `include` names, or all if it is empty, less those that `exclude` names.
std::vector<LocalEndpoint> select_endpoints(std::vector<LocalEndpoint> endpoints, std::span<const std::string> include,
                                            std::span<const std::string> exclude);

struct Pairing {
  bool same_host;
  bool leads;  ///< True at exactly one end. Its order of interfaces is the order of the rails.
};

/// Pairs interfaces that share a subnet, each at most once. What is left over at both ends makes one last rail, for
/// networks that are joined by a router. The two ends compute the same rails, in the same order.
std::vector<Rail> plan_rails(std::span<const LocalEndpoint> near, std::span<const Endpoint> far, Pairing pairing);

}  // namespace weft::tcp
