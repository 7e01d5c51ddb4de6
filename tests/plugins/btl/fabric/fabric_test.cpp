// What the libfabric and UCX transports promise beyond the conformance suite.
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <weft/conformance/rig.hpp>
#include <weft/fabric/back_end.hpp>
#include <weft/fabric/endpoint.hpp>
#include <weft/framework/catalog.hpp>

namespace weft::btl::fabric {
namespace {

using namespace std::chrono_literals;
using conformance::Rig;
using conformance::Start;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Values = decltype(Sources::mca);

TEST(RdmaHardware, CountsOnlyWithAPortThatIsUp) {
  const std::string sysfs = testing::TempDir() + "weft-sysfs-" + std::to_string(::getpid());
  const std::string port = sysfs + "/class/infiniband/mlx5_0/ports/1";
  EXPECT_FALSE(has_rdma_hardware(sysfs));
  std::filesystem::create_directories(port);
  std::ofstream(port + "/state") << "1: DOWN\n";
  EXPECT_FALSE(has_rdma_hardware(sysfs));
  std::ofstream(port + "/state") << "4: ACTIVE\n";
  EXPECT_TRUE(has_rdma_hardware(sysfs));
  std::filesystem::remove_all(sysfs);
}

/// Rank 0 of two, which never gets as far as start().
struct OpeningJob final : Job {
  explicit OpeningJob(bool by_name) : is_named(by_name) {}
  Peer rank() const override { return 0; }
  Peer size() const override { return 2; }
  bool single_host() const override { return true; }
  bool named() const override { return is_named; }
  bool same_host(Peer) override { return true; }
  std::vector<std::byte> address_of(Peer) override { return {}; }
  const Secret& secret() override { return none; }

  bool is_named;
  Secret none{};
};

struct Library {
  const char* plugin;
  const char* file;
  Values over_sockets;
};

class Fabric : public testing::TestWithParam<Library> {
 protected:
  Offer open(Job& job) const { return open_transport(GetParam().plugin, catalog_.settings(), job); }
  Rig rig() const {
    return {[this](Job& job) { return open(job); }, 30s};
  }

 private:
  Catalog catalog_{{.mca = GetParam().over_sockets, .isolated = true}};
};

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number <= SIGSYS; ++number) {
    struct sigaction action {};
    ::sigaction(number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

// This is the first test to open each plugin.
TEST_P(Fabric, LoadsOnlyWhenNamedAndLeavesSignalsAlone) {
  if (has_rdma_hardware()) GTEST_SKIP() << "this host has RDMA hardware";
  const auto loaded = [] { return ::dlopen(GetParam().file, RTLD_NOW | RTLD_NOLOAD) != nullptr; };
  OpeningJob unnamed(false);
  EXPECT_THAT(open(unnamed).reason, HasSubstr("no RDMA hardware"));
  EXPECT_FALSE(loaded());

  const auto earlier = std::signal(SIGHUP, [](int) {});
  const auto before = signal_handlers();
  OpeningJob named(true);
  const Offer offer = open(named);
  EXPECT_TRUE(loaded());
  EXPECT_EQ(signal_handlers(), before);
  EXPECT_LT(offer.priority, 20) << "without RDMA hardware it ranks below tcp";
  std::signal(SIGHUP, earlier);
}

TEST_P(Fabric, ReportsAPeerThatHasGone) {
  Rig job = rig();
  const conformance::Link link = job.link(0, 1);
  link.send(Start::copy, 24, 8);
  job.settle();
  job.failures_expected = true;
  job[1].transport.reset();
  job.poll_until(
      "the failure", [&] { return link.offer(Start::copy, 24, 8) == Outcome::failed && !job[0].failures.empty(); },
      &job[0]);
  EXPECT_EQ(job[0].failures.size(), 1U);
}

TEST_P(Fabric, RefusesAccessBeyondAnExposure) {
  Rig job = rig();
  std::vector<std::byte> far(100);
  std::vector<std::byte> near(50);
  const auto exposure = job.link(1, 0).path.expose(far);
  ASSERT_NE(exposure, nullptr);
  conformance::Operation operation(job[0]);
  EXPECT_EQ(job.link(0, 1).path.put(near, exposure->key, 51, operation), Outcome::failed);
  EXPECT_EQ(job.link(0, 1).path.get(near, exposure->key, never, operation), Outcome::failed);
}

INSTANTIATE_TEST_SUITE_P(
    , Fabric,
    testing::Values(Library{"ofi", "libfabric.so.1", {{"btl_ofi_provider", "tcp"}, {"btl_ofi_timeout", "5s"}}},
                    Library{"ucx", "libucp.so.0", {{"btl_ucx_transports", "tcp"}, {"btl_ucx_rdma", "always"}}}),
    [](const auto& library) { return library.param.plugin; });

class BadChoice : public testing::TestWithParam<std::array<const char*, 2>> {};

TEST_P(BadChoice, IsAnErrorThatNamesTheSetting) {
  const char* plugin = GetParam()[0];
  const char* setting = GetParam()[1];
  const Catalog catalog({.mca = {{"btl", plugin}, {setting, "nonesuch"}}, .isolated = true});
  OpeningJob job(true);
  EXPECT_THAT([&] { open_transport(plugin, catalog.settings(), job); }, ThrowsMessage<Error>(HasSubstr(setting)));
}

INSTANTIATE_TEST_SUITE_P(, BadChoice,
                         testing::Values(std::array{"ofi", "btl_ofi_provider"}, std::array{"ofi", "btl_ofi_device"},
                                         std::array{"ucx", "btl_ucx_transports"},
                                         std::array{"ucx", "btl_ucx_devices"}));

using Wire = std::vector<std::vector<std::byte>>;

/// A library that puts every packet on one wire, for rank 1 to take.
class Wired final : public Endpoint {
 public:
  Wired(Job& job, Wire& wire) : Endpoint(job, 1_KiB), wire_(wire) {}
  std::vector<std::byte> address() const override { return {std::byte{1}}; }

 private:
  struct WiredLink final : Link {
    WiredLink(Wired& owner, Peer to) : Link(owner, to, {}), wire(owner.wire_) {}
    std::string name() const override { return "wire"; }
    Outcome post(Packet& packet) override {
      wire.emplace_back(packet.data, packet.data + packet.size);
      return Outcome::done;
    }
    Wire& wire;
  };

  std::unique_ptr<Link> make_link(Peer peer, Bytes) override { return std::make_unique<WiredLink>(*this, peer); }
  bool arm() override { return true; }
  std::size_t advance() override {
    if (job().rank() != 1) return 0;
    for (const auto& packet : std::exchange(wire_, {})) deliver(packet);
    return 0;
  }

  Wire& wire_;
};

class Packets : public testing::Test {
 protected:
  Wire wire;
  Rig rig{[this](Job& job) -> Offer { return std::make_unique<Wired>(job, wire); }, 30s};
  conformance::Link link = rig.link(0, 1);
};

TEST_F(Packets, ALoneFragmentLeavesAtOnceAndABurstSharesOne) {
  for (int count = 0; count < 10; ++count) link.send(Start::copy, 24, 8);
  EXPECT_EQ(wire.size(), 1U);
  link.from.flush();
  EXPECT_EQ(wire.size(), 2U);
  link.to.poll();
  EXPECT_EQ(link.to.delivered, link.to.owed);
}

TEST_F(Packets, OneWithNoRoomForAnotherSuchFragmentDoesNotWait) {
  for (int count = 0; count < 3; ++count) link.send(Start::copy, 24, 400);
  EXPECT_EQ(wire.size(), 2U);
  link.to.poll();
  EXPECT_EQ(link.to.delivered, link.to.owed);
}

TEST_F(Packets, FromOutsideTheJobAreDropped) {
  link.send(Start::copy, 24, 8);
  wire.assign(4, std::vector(wire.at(0)));
  wire[0][sizeof(Signature) - 1] ^= std::byte{1};
  const auto signature = load<Signature>(wire[1].data());
  store(wire[1].data(), signature ^ 3);  // the job has no such rank
  wire[2].resize(sizeof(Signature) - 1);
  store(wire[3].data(), signature ^ has_epoch);
  wire[3].resize(sizeof(Signature) + 1);
  link.to.poll();
  EXPECT_TRUE(link.to.delivered.empty());
  EXPECT_TRUE(link.to.failures.empty());
}

TEST_F(Packets, ThatAreCutShortFailThePath) {
  rig.failures_expected = true;
  link.send(Start::copy, 24, 8);
  wire.at(0).pop_back();
  link.to.poll();
  EXPECT_TRUE(link.to.delivered.empty());
  EXPECT_THAT(link.to.failures, testing::ElementsAre(HasSubstr("damaged")));
}

}  // namespace
}  // namespace weft::btl::fabric
