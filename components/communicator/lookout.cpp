#include <algorithm>
#include <utility>
#include <vector>

#include <weft/communicator/lookout.hpp>
#include <weft/communicator/world.hpp>
#include <weft/pml/calls.hpp>

namespace weft::world {
namespace {

using namespace std::chrono_literals;
using progress::Clock;
using request::Request;

/// A program may keep a receive posted for every peer, and expect nothing of most.
constexpr int hails_per_look = 8;
/// A wait for any rank watches only the members that follow this rank. If all wait so, each is watched by some.
constexpr int successors = 8;
/// A prime, so that the samples of a loop of probes do not all fall on the same one.
constexpr unsigned clock_period = 61;
/// Far more than it takes to look at one.
constexpr Clock::duration rest_per_request = 4us;

}  // namespace

std::size_t Lookout::poll() {
  if (--polls_until_clock_ > 0) return 0;
  polls_until_clock_ = clock_period;
  if (Clock::now() >= next_look_ && comm_world != nullptr) look();
  return 0;
}

Clock::duration Lookout::prepare_to_sleep() {
  return comm_world != nullptr ? std::max<Clock::duration>(next_look_ - Clock::now(), 0s) : forever;
}

void Lookout::look() {
  hails_left_ = hails_per_look;
  for (const progress::Blocked& thread : progress::blocked_threads()) watch(thread.subject);
  watch(std::exchange(pml::last_missed_probe, {}));
  const std::vector<const Request*> requests = Request::all_active();
  for (const Request* request : requests) watch(*request);
  next_look_ = Clock::now() + period + std::ssize(requests) * rest_per_request;
}

void Lookout::watch(const progress::Subject& subject) {
  const Request* request = Request::find(subject.request);
  request != nullptr ? watch(*request) : watch(subject.peer, Context::find(subject.context));
}

void Lookout::watch(const Request& request) {
  if (request.is_posted()) watch(request.peer, request.context());
}

void Lookout::watch(int peer, const Context* context) {
  const auto hail = [this](int other) {
    if (hails_left_ > 0 && other != comm_world->rank() && pml::selected->hail(other)) --hails_left_;
  };
  if (peer >= 0) hail(peer);
  if (peer != any_source) return;
  const Context& among = context != nullptr ? *context : *comm_world;
  const Group& members = among.peers();
  for (int step = 1; step <= std::min(successors, members.size()); ++step) {
    hail(members.world_rank((among.rank() + step) % members.size()));
  }
}

}  // namespace weft::world
