// The tcp transport: its peers, and the choice of which sockets to look at in a poll.
#include <algorithm>
#include <unordered_map>

#include <weft/btl/plugin.hpp>

#include "parameters.hpp"
#include "path.hpp"

namespace weft::tcp {
namespace {

using namespace parameter;
using progress::Clock;

class Transport final : public btl::Transport {
 public:
  Transport(const Settings& settings, btl::Job& job, std::vector<LocalEndpoint> endpoints)
      : hub_{.job = job,
             .options = {settings.get(sndbuf), settings.get(rcvbuf),
                         std::chrono::ceil<std::chrono::milliseconds>(settings.get(connect_timeout))}},
        doorman_(hub_.poller, job, [this](Socket socket, const Greeting& hello) { admit(std::move(socket), hello); }),
        settings_(settings) {
    const PortRange ports{static_cast<std::uint16_t>(settings.get(port_min)),
                          static_cast<std::uint16_t>(settings.get(port_max))};
    for (LocalEndpoint& endpoint : endpoints) {
      if (doorman_.listen(endpoint, ports, hub_.options)) endpoints_.push_back(std::move(endpoint));
    }
  }

  bool listening() const noexcept { return !endpoints_.empty(); }

  std::vector<std::byte> address() const override {
    static_assert(std::has_unique_object_representations_v<Endpoint>);
    std::vector<std::byte> bytes(endpoints_.size() * sizeof(Endpoint));
    for (std::size_t index = 0; index < endpoints_.size(); ++index) {
      store<Endpoint>(&bytes[index * sizeof(Endpoint)], endpoints_[index]);
    }
    return bytes;
  }

  void start(btl::Receiver& receiver) override { hub_.receiver = &receiver; }

  std::vector<btl::Path*> paths_to(btl::Peer peer) override {
    std::vector<btl::Path*> paths;
    for (const auto& path : rails_to(peer)) paths.push_back(path.get());
    return paths;
  }

  bool drained() const override { return hub_.holding.empty() && hub_.blocked.empty(); }

  std::size_t poll() override {
    const bool epoll_is_due = should_ask_epoll();
    const std::size_t events = epoll_is_due || has_work() ? advance(epoll_is_due) : 0;
    if (only_listens() && !has_work()) progress::stand_by(*this);
    return events;
  }

  void flush() override {
    do {
      write_held();
    } while (hub_.signal_completions() > 0);
  }

  int descriptor() const override { return hub_.poller.descriptor(); }

  Clock::duration prepare_to_sleep() override {
    sleeping_ = true;
    hub_.streak = 0;
    set_hot(nullptr);
    if (hub_.has_news() || !hub_.holding.empty()) return Clock::duration::zero();
    return std::ranges::any_of(hub_.blocked, &Path::holds_up_a_send) ? stall_limit : forever;
  }

  void woke() override { sleeping_ = false; }

 private:
  using Rails = std::vector<std::unique_ptr<Path>>;

  static constexpr unsigned hot_streak = 8;

  std::size_t advance(bool epoll_is_due) {
    std::size_t events = write_held();
    hub_.polling = true;
    if (hub_.hot != nullptr) events += hub_.hot->poll();
    if (epoll_is_due) events += hub_.poller.dispatch();
    if (!hub_.blocked.empty()) relieve_blocked();
    if (hub_.has_news()) events += hub_.notify();
    hub_.polling = false;
    flush();
    if (events > 0) set_hot(hub_.streak >= hot_streak && !sleeping_ ? hub_.latest : nullptr);
    if (hub_.dialling > 0 || !hub_.blocked.empty() || hub_.has_news()) progress::poll_within();
    return events;
  }

  void relieve_blocked() const {
    const Clock::time_point now = Clock::now();
    for (Path* path : hub_.blocked) path->relieve(now);
  }

  bool has_work() const noexcept { return hub_.hot != nullptr || !hub_.holding.empty() || hub_.has_news(); }
  bool only_listens() const noexcept { return hub_.poller.watched() == doorman_.listeners(); }

  /// Listeners alone are worth a system call only now and then, as in a job that talks through shared memory.
  bool should_ask_epoll() noexcept {
    if (progress::is_round()) return true;
    if (hub_.hot == nullptr) return !only_listens();
    return ++hot_polls_ % (only_listens() ? 256 : 4) == 0;
  }

  void set_hot(Path* path) {
    if (path == hub_.hot) return;
    for (Path* changed : {std::exchange(hub_.hot, path), path}) {
      if (changed != nullptr) changed->watch();
    }
  }

  std::size_t write_held() {
    ++hub_.round;
    const std::size_t count = hub_.holding.size();
    for (Path* path : hub_.holding) path->release_held();
    hub_.holding.clear();
    return count;
  }

  const Rails& rails_to(btl::Peer peer) {
    if (const auto known = peers_.find(peer); known != peers_.end()) return known->second;
    Rails rails;
    if (peer != hub_.job.rank()) {
      const std::vector<std::byte> address = hub_.job.address_of(peer);
      std::vector<Endpoint> far(address.size() / sizeof(Endpoint));
      std::copy_n(address.data(), std::span(far).size_bytes(), reinterpret_cast<std::byte*>(far.data()));
      std::vector<Rail> planned = plan_rails(endpoints_, far, {hub_.job.same_host(peer), hub_.job.rank() < peer});
      // What is sent at once takes one rail, so where there are several, more is left to share out.
      const std::size_t suited = planned.size() > 1 ? 128_KiB : eager_limit.default_value;
      const std::size_t limit = btl::eager_limit_for(hub_.job, settings_, eager_limit, suited);
      for (Rail& rail : planned) {
        rails.push_back(std::make_unique<Path>(hub_, peer, rails.size(), std::move(rail), limit));
      }
    }
    return peers_[peer] = std::move(rails);
  }

  void admit(Socket socket, const Greeting& greeting) {
    if (greeting.from < 0 || greeting.from >= hub_.job.size()) return;
    const Rails& rails = rails_to(greeting.from);
    if (greeting.rail < rails.size()) rails[greeting.rail]->answer(std::move(socket), greeting);
  }

  Hub hub_;
  Doorman doorman_;
  const Settings& settings_;
  std::vector<LocalEndpoint> endpoints_;
  std::unordered_map<btl::Peer, Rails> peers_;
  unsigned hot_polls_ = 0;
  bool sleeping_ = false;  // some thread relies on the epoll set, so no socket may leave it
};

std::string describe(const std::vector<LocalEndpoint>& endpoints) {
  std::string text;
  for (const LocalEndpoint& endpoint : endpoints) {
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", endpoint.interface_name, endpoint.ip.text());
  }
  return text;
}

std::vector<LocalEndpoint> endpoints_for(const Settings& settings, const btl::Job& job) {
  const auto& include = settings.get(if_include);
  const auto& exclude = settings.get(if_exclude);
  if (job.single_host() && include.empty()) {
    if (auto loopback = select_endpoints({loopback_endpoint()}, {}, exclude); !loopback.empty()) return loopback;
  }
  const std::vector<LocalEndpoint> all = host_endpoints();
  std::vector<LocalEndpoint> chosen = select_endpoints(all, include, exclude);
  if (chosen.empty() && !all.empty()) {
    throw Error("{} leaves no interface; this host has {}", include.empty() ? if_exclude.name : if_include.name,
                describe(all));
  }
  return chosen;
}

void check_ports(const Settings& settings) {
  if (settings.is_set(port_max) && settings.get(port_min) == 0)
    throw Error("{} needs {}", port_max.name, port_min.name);
  if (settings.get(port_min) > settings.get(port_max)) throw Error("{} is above {}", port_min.name, port_max.name);
}

btl::Offer open(const Settings& settings, btl::Job& job) {
  if (job.size() == 1) return Decline{"the job has one rank"};
  auto transport = std::make_unique<Transport>(settings, job, endpoints_for(settings, job));
  if (!transport->listening()) return Decline{"no network interface is up"};
  return transport;
}

}  // namespace

extern "C" const btl::Plugin weft_plugin{
    .name = "tcp",
    .summary = "TCP sockets, with a rail for each network",
    .priority = 20,
    .parameters = {eager_limit, if_include, if_exclude, port_min, port_max, connect_timeout, sndbuf, rcvbuf},
    .check = check_ports,
    .open = open};

}  // namespace weft::tcp
