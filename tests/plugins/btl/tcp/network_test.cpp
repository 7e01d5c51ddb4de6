#include <random>

#include <gmock/gmock.h>

#include <weft/framework/error.hpp>

#include "network.hpp"

namespace weft::tcp {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Host = std::vector<LocalEndpoint>;
using Texts = std::vector<std::string>;

Ip ip(std::string_view text) { return Ip::parse(text).value(); }

/// From items such as "eth0 10.0.0.1/24".
Host host(const Texts& items) {
  Host endpoints;
  for (const std::string& item : items) {
    const std::string name = item.substr(0, item.find(' '));
    const auto number = static_cast<std::uint32_t>(std::hash<std::string>{}(name));
    endpoints.push_back({{.ip = ip(item.substr(name.size() + 1)), .interface = number}, name});
  }
  return endpoints;
}

std::vector<Rail> plan(const Host& near, const Host& far, Pairing pairing) {
  return plan_rails(near, std::vector<Endpoint>(far.begin(), far.end()), pairing);
}

/// Each rail as its name and the addresses that it dials.
Texts rails(const Host& near, const Host& far, Pairing pairing = {.same_host = false, .leads = true}) {
  Texts texts;
  for (const Rail& rail : plan(near, far, pairing)) {
    texts.push_back(rail.name);
    for (const Route& route : rail.routes) texts.back() += " " + route.target.ip.text();
  }
  return texts;
}

Texts selected(const Texts& include, const Texts& exclude) {
  const Host all = host({"lo 127.0.0.1/8", "eth0 10.1.2.3/24", "eth0 fd00::3/64", "ib0 10.2.0.3/16"});
  Texts texts;
  for (const LocalEndpoint& endpoint : select_endpoints(all, include, exclude)) texts.push_back(endpoint.ip.text());
  return texts;
}

TEST(TcpNetwork, ASubnetCoversJustItsAddresses) {
  EXPECT_TRUE(ip("10.1.16.0/20").covers(ip("10.1.31.255")));
  EXPECT_FALSE(ip("10.1.16.0/20").covers(ip("10.1.32.0")));
  EXPECT_TRUE(ip("10.1.2.3").covers(ip("10.1.2.3")));
  EXPECT_FALSE(ip("10.1.2.3").covers(ip("10.1.2.2")));
  EXPECT_TRUE(ip("fd00::/8").covers(ip("fdff::1")));
  EXPECT_FALSE(ip("0.0.0.0/0").covers(ip("fd00::1")));
  EXPECT_FALSE(ip("::/0").covers(ip("10.0.0.1")));
}

TEST(TcpNetwork, AnItemIsANameOrASubnet) {
  for (const char* good : {"eth0", "eth0.100", "lo:1", "10.0.0.0/8", "10.0.0.1", "fd00::/64"}) {
    EXPECT_NO_THROW(check_interface_item(good)) << good;
  }
  for (const char* bad :
       {"10.0.0.0/33", "10.0.0/8", "10.0.0", "10.0.0.0/", "10.0.0.0/8x", "fd00::/129", "eth*", "a b"}) {
    EXPECT_THROW(check_interface_item(bad), Error) << bad;
  }
}

TEST(TcpNetwork, InterfacesAreChosenByNameOrSubnet) {
  EXPECT_THAT(selected({"ETH0"}, {}), ElementsAre("10.1.2.3", "fd00::3"));
  EXPECT_THAT(selected({"10.0.0.0/8"}, {}), ElementsAre("10.1.2.3", "10.2.0.3"));
  EXPECT_THAT(selected({}, {"lo", "fd00::/8", "ib0"}), ElementsAre("10.1.2.3"));
}

TEST(TcpNetwork, TheHostsOwnLoopbackIsFound) {
  const Host loopback = select_endpoints(host_endpoints(), Texts{"127.0.0.1"}, {});
  ASSERT_EQ(loopback.size(), 1);
  EXPECT_EQ(loopback[0].ip.prefix, loopback_endpoint().ip.prefix);
}

TEST(TcpRails, EachSharedNetworkIsOneRailWithAllItsAddresses) {
  EXPECT_THAT(rails(host({"lo 127.0.0.1/8", "eth0 10.0.0.1/24", "ib0 10.0.1.1/24", "eth0 fd00::1/64"}),
                    host({"lo 127.0.0.1/8", "ib7 10.0.1.2/24", "en1 10.0.0.2/24", "en1 fd00::2/64"})),
              ElementsAre("eth0 10.0.0.2 fd00::2", "ib0 10.0.1.2"));
}

TEST(TcpRails, AnAddressThatBothHostsHaveIsNotDialled) {
  EXPECT_THAT(
      rails(host({"docker0 172.17.0.1/16", "eth0 10.0.0.1/24"}), host({"docker0 172.17.0.1/16", "eth0 10.0.0.2/24"})),
      ElementsAre("eth0 10.0.0.2"));
  EXPECT_THAT(rails(host({"lo 127.0.0.1/8"}), host({"lo 127.0.0.1/8", "eth0 10.0.0.2/24"})), IsEmpty());
}

TEST(TcpRails, ASharedSubnetThatMayLeadNowhereDoesNotHideARoutedNetwork) {
  EXPECT_THAT(rails(host({"docker0 172.17.0.1/16", "eth0 10.0.0.1/24"}),
                    host({"docker0 172.17.0.2/16", "eth0 10.9.0.2/24", "virbr0 192.168.122.1/24"})),
              ElementsAre("docker0 172.17.0.2", "routed 10.9.0.2 192.168.122.1"));
}

TEST(TcpRails, WithinAHostLoopbackServesUnlessOthersAreNamed) {
  const Host all = host({"lo 127.0.0.1/8", "eth0 10.0.0.1/24"});
  const auto within_host = [&](const Texts& include, const Texts& exclude) {
    const Host chosen = select_endpoints(all, include, exclude);
    return rails(chosen, chosen, {.same_host = true, .leads = true});
  };
  EXPECT_THAT(within_host({}, {}), ElementsAre("lo 127.0.0.1"));
  EXPECT_THAT(within_host({"lo", "eth0"}, {}), ElementsAre("lo 127.0.0.1", "eth0 10.0.0.1"));
  EXPECT_THAT(within_host({}, {"lo"}), ElementsAre("eth0 10.0.0.1"));
}

TEST(TcpRails, BothEndsOfAnyTwoHostsAgree) {
  std::mt19937 random(1);
  const auto random_host = [&] {
    Texts items;
    for (auto count = random() % 6; count > 0; --count) {
      items.push_back(fmt::format("if{} 10.0.{}.{}/{}", random() % 4, random() % 4, random() % 6, 23 + random() % 2));
    }
    return host(items);
  };
  for (int trial = 0; trial < 500; ++trial) {
    const Host one = random_host();
    const Host other = random_host();
    const auto forth = plan(one, other, {.same_host = false, .leads = true});
    const auto back = plan(other, one, {.same_host = false, .leads = false});
    ASSERT_EQ(forth.size(), back.size()) << "trial " << trial;
    for (std::size_t rail = 0; rail < forth.size(); ++rail) {
      if (forth[rail].name == "routed") continue;
      EXPECT_EQ(back[rail].routes[0].target.interface, host({forth[rail].name + " ::"})[0].interface);
    }
  }
}

}  // namespace
}  // namespace weft::tcp
