#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <weft/framework/error.hpp>

#include "network.hpp"

namespace weft::tcp {
namespace {

constexpr Ip all_of_v4{.bytes = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}, .prefix = 96};
constexpr std::size_t v4_offset = all_of_v4.prefix / 8;
constexpr std::uint32_t loopback_megabits = 40'000;
constexpr std::uint32_t assumed_megabits = 1000;

/// An IPv4 netmask comes out with the wrong leading bits; only its last four bytes count.
Ip ip_of(const sockaddr* address) {
  Ip ip{.bytes = all_of_v4.bytes};
  if (address->sa_family == AF_INET) {
    std::memcpy(&ip.bytes[v4_offset], &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, sizeof(in_addr));
  } else {
    std::memcpy(ip.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, sizeof(in6_addr));
  }
  return ip;
}

Ip ip_of(const ifaddrs& entry) {
  Ip ip = ip_of(entry.ifa_addr);
  const Ip mask = ip_of(entry.ifa_netmask);
  ip.prefix = ip.is_v4() ? all_of_v4.prefix : 0;
  for (const std::uint8_t byte : std::span(mask.bytes).subspan(ip.prefix / 8)) ip.prefix += std::popcount(byte);
  return ip;
}

bool is_usable(const ifaddrs& entry) {
  constexpr Ip link_local{.bytes = {0xfe, 0x80}, .prefix = 10};
  if (entry.ifa_addr == nullptr || entry.ifa_netmask == nullptr || (entry.ifa_flags & IFF_UP) == 0) return false;
  const int family = entry.ifa_addr->sa_family;
  return family == AF_INET || (family == AF_INET6 && !link_local.covers(ip_of(entry.ifa_addr)));
}

std::uint32_t megabits_of(const std::string& interface) {
  int speed = 0;
  std::ifstream("/sys/class/net/" + interface + "/speed") >> speed;
  return speed > 0 ? speed : assumed_megabits;
}

bool is_listed(const LocalEndpoint& endpoint, std::span<const std::string> items) {
  return std::ranges::any_of(items, [&](const std::string& item) {
    const std::optional<Ip> subnet = Ip::parse(item);
    if (!subnet) return strcasecmp(item.c_str(), endpoint.interface_name.c_str()) == 0;
    return subnet->covers(endpoint.ip);
  });
}

using Side = std::vector<const Endpoint*>;

template <class Endpoints>
bool has_loopback(const Endpoints& endpoints) {
  return std::ranges::any_of(endpoints, [](const Endpoint& endpoint) { return endpoint.ip.is_loopback(); });
}

/// An address that two hosts both have, as docker0's often is, leads each of them back to itself.
template <class Own, class Others>
Side worth_trying(const Own& own, const Others& others, bool same_host) {
  const bool loopback_serves = has_loopback(own) && has_loopback(others);
  Side side;
  for (const Endpoint& endpoint : own) {
    const auto is_twin = [&](const Endpoint& other) { return other.ip.bytes == endpoint.ip.bytes; };
    const bool wanted = same_host ? (endpoint.ip.is_loopback() ? loopback_serves : endpoint.named || !loopback_serves)
                                  : !endpoint.ip.is_loopback() && std::ranges::none_of(others, is_twin);
    if (wanted) side.push_back(&endpoint);
  }
  return side;
}

bool are_neighbours(const Endpoint& one, const Endpoint& other) {
  return one.ip.covers(other.ip) && other.ip.covers(one.ip);
}

/// Moves the endpoints of one interface out of a side.
Side take_interface(Side& side, std::uint32_t interface) {
  const auto first = std::stable_partition(side.begin(), side.end(),
                                           [&](const Endpoint* endpoint) { return endpoint->interface != interface; });
  Side taken(first, side.end());
  side.erase(first, side.end());
  return taken;
}

/// The first endpoint of `leader` that has a neighbour in `follower`, and that neighbour.
std::optional<std::pair<const Endpoint*, const Endpoint*>> first_neighbours(const Side& leader, const Side& follower) {
  for (const Endpoint* one : leader) {
    for (const Endpoint* other : follower) {
      if (are_neighbours(*one, *other)) return std::pair(one, other);
    }
  }
  return std::nullopt;
}

Rail rail_between(const Side& near, const Side& far, std::string name) {
  Rail rail{.name = std::move(name), .megabits = std::min(near.front()->megabits, far.front()->megabits)};
  for (const Endpoint* target : far) {
    const auto source = std::ranges::find_if(near, [&](const Endpoint* own) { return are_neighbours(*own, *target); });
    rail.routes.push_back({source == near.end() ? std::nullopt : std::optional((*source)->ip), *target});
  }
  return rail;
}

}  // namespace

std::optional<Ip> Ip::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string address(text.substr(0, slash));
  Ip ip{.bytes = all_of_v4.bytes};
  const bool v4 = inet_pton(AF_INET, address.c_str(), &ip.bytes[v4_offset]) == 1;
  if (!v4 && inet_pton(AF_INET6, address.c_str(), ip.bytes.data()) != 1) return std::nullopt;
  if (slash == std::string_view::npos) return ip;

  unsigned bits = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data() + slash + 1, end, bits);
  if (result.ec != std::errc() || result.ptr != end || bits > (v4 ? 32 : 128)) return std::nullopt;
  ip.prefix = bits + (v4 ? all_of_v4.prefix : 0);
  return ip;
}

bool Ip::is_v4() const { return std::equal(bytes.begin(), bytes.begin() + v4_offset, all_of_v4.bytes.begin()); }

bool Ip::is_loopback() const {
  return is_v4() ? bytes[v4_offset] == IN_LOOPBACKNET : std::ranges::equal(bytes, in6addr_loopback.s6_addr);
}

bool Ip::covers(const Ip& other) const {
  const auto difference = std::ranges::mismatch(bytes, other.bytes);
  if (difference.in1 == bytes.end()) return true;
  const auto differing_bits = static_cast<std::uint8_t>(*difference.in1 ^ *difference.in2);
  return is_v4() == other.is_v4() && 8 * (difference.in1 - bytes.begin()) + std::countl_zero(differing_bits) >= prefix;
}

std::string Ip::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_offset : 0], text.data(), text.size());
}

std::string Endpoint::text() const { return fmt::format("{} port {}", ip.text(), port); }

void check_interface_item(std::string_view item) {
  if (Ip::parse(item)) return;
  const bool is_name = item.size() < IFNAMSIZ && item.find_first_of("/ *") == std::string_view::npos &&
                       item.find_first_not_of("0123456789.") != std::string_view::npos;
  if (!is_name) throw Error("\"{}\" is neither an interface, such as eth0, nor a subnet, such as 10.1.0.0/16", item);
}

LocalEndpoint loopback_endpoint() { return {{.ip = *Ip::parse("127.0.0.1/8"), .megabits = loopback_megabits}, "lo"}; }

std::vector<LocalEndpoint> host_endpoints() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<LocalEndpoint> endpoints;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (!is_usable(*entry)) continue;
    const std::string name = entry->ifa_name;
    const auto interface = std::ranges::find(endpoints, name, &LocalEndpoint::interface_name) - endpoints.begin();
    const std::uint32_t megabits = (entry->ifa_flags & IFF_LOOPBACK) != 0 ? loopback_megabits : megabits_of(name);
    endpoints.push_back(
        {{.ip = ip_of(*entry), .interface = static_cast<std::uint32_t>(interface), .megabits = megabits}, name});
  }
  return endpoints;
}

std::vector<LocalEndpoint> select_endpoints(std::vector<LocalEndpoint> endpoints, std::span<const std::string> include,
                                            std::span<const std::string> exclude) {
  for (LocalEndpoint& endpoint : endpoints) endpoint.named = is_listed(endpoint, include);
  std::erase_if(endpoints, [&](const LocalEndpoint& endpoint) {
    return (!include.empty() && !endpoint.named) || is_listed(endpoint, exclude);
  });
  return endpoints;
}

std::vector<Rail> plan_rails(std::span<const LocalEndpoint> near, std::span<const Endpoint> far, Pairing pairing) {
  Side here = worth_trying(near, far, pairing.same_host);
  Side there = worth_trying(far, near, pairing.same_host);
  const auto name_of = [](const Endpoint* own) { return static_cast<const LocalEndpoint*>(own)->interface_name; };
  std::vector<Rail> rails;
  while (auto pair = pairing.leads ? first_neighbours(here, there) : first_neighbours(there, here)) {
    if (!pairing.leads) std::swap(pair->first, pair->second);
    rails.push_back(rail_between(take_interface(here, pair->first->interface),
                                 take_interface(there, pair->second->interface), name_of(pair->first)));
  }
  if (!here.empty() && !there.empty()) rails.push_back(rail_between(here, there, "routed"));
  return rails;
}

}  // namespace weft::tcp
