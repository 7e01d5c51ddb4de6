#include <algorithm>
#include <thread>
#include <unordered_map>
#include <utility>

#include <poll.h>
#include <sys/random.h>

#include <weft/conformance/rig.hpp>

namespace weft::conformance {

using namespace std::chrono_literals;
using btl::Outcome;
using btl::Peer;

namespace {

std::size_t hash(Bytes bytes) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void require_exactly_what_is_owed(const Rank& rank) {
  const auto by_bytes = [](const Fingerprint& fragment) { return fragment.header_hash ^ fragment.payload_hash; };
  std::unordered_map<Fingerprint, int, decltype(by_bytes)> balance;
  for (const Fingerprint& fragment : rank.owed) ++balance[fragment];
  for (const Fingerprint& fragment : rank.forgiven) ++balance[fragment];
  for (const Fingerprint& fragment : rank.delivered) {
    const auto entry = balance.find(fragment);
    if (entry == balance.end()) throw Error("{} arrived, but no such bytes were sent", fragment.describe());
    if (--entry->second < 0) throw Error("{} arrived twice", fragment.describe());
  }
}

}  // namespace

bool readable(int descriptor) {
  pollfd query{descriptor, POLLIN, 0};
  return ::poll(&query, 1, 0) > 0;
}

Fingerprint::Fingerprint(Peer sender, Bytes header, Bytes payload)
    : from(sender),
      header_size(header.size()),
      payload_size(payload.size()),
      header_hash(hash(header)),
      payload_hash(hash(payload)) {}

std::string Fingerprint::describe() const {
  return fmt::format("a fragment of {} + {} bytes from rank {}", header_size, payload_size, from);
}

void Operation::completed(bool success) {
  rank.expect_polling("completed()", true);
  ++completions;
  succeeded = success;
  std::ranges::fill(bytes, std::byte{0});
}

Peer Rank::size() const { return static_cast<Peer>(rig_.ranks().size()); }

bool Rank::same_host(Peer) {
  require(rig_.started, "same_host() was asked before start()");
  return true;
}

std::vector<std::byte> Rank::address_of(Peer peer) {
  require(rig_.started, "address_of() was asked before start()");
  return rig_[peer].address;
}

const btl::Job::Secret& Rank::secret() {
  require(rig_.started, "secret() was asked before start()");
  return rig_.secret;
}

void Rank::arrived(Peer from, Bytes header, Bytes payload) {
  expect_polling("arrived()");
  delivered.emplace_back(from, header, payload);
  if (on_arrival) on_arrival(from);
}

std::byte* Rank::destination(Peer from, Bytes header, std::size_t payload_size) {
  expect_polling("destination()");
  if (!gives_places) return nullptr;
  const auto matches = [&, header_hash = hash(header)](const Fingerprint& sent) {
    return sent.from == from && sent.header_hash == header_hash && sent.payload_size == payload_size;
  };
  asked_after.push_back(delivered.size());
  const auto fragment = std::ranges::find_if(owed, matches);
  asked_about.push_back(fragment - owed.begin());
  if (fragment != owed.end()) return places.emplace_back(payload_size + guard_size).data();
  rig_.complain("destination() was asked about a fragment that was not sent");
  return nullptr;
}

void Rank::failed(Peer peer, btl::Path& path, std::string_view reason) {
  expect_polling("failed()");
  failures.push_back(fmt::format("path {} from rank {} to rank {} failed: {}", path.name(), rank_, peer, reason));
  if (!rig_.failures_expected) rig_.complain(failures.back());
}

std::size_t Rank::poll() {
  call_ = Call::poll;
  const std::size_t events = transport->poll();
  call_ = Call::other;
  return events;
}

void Rank::flush() {
  call_ = Call::flush;
  transport->flush();
  call_ = Call::other;
}

void Rank::expect_polling(std::string_view callback, bool or_flushing) {
  if (call_ == Call::poll || (or_flushing && call_ == Call::flush)) return;
  rig_.complain(fmt::format("{} was called on rank {} from outside its poll()", callback, rank_));
}

Outcome Link::offer(Start start, std::size_t header_size, std::size_t payload_size) const {
  if (start == Start::copy) {
    const btl::Room room = path.reserve(header_size, payload_size);
    if (room.outcome != Outcome::done) return room.outcome;
    if (room.payload.size() > payload_size || room.payload.empty() != (payload_size == 0)) {
      throw Error("reserve() gave room for {} bytes when asked for {}", room.payload.size(), payload_size);
    }
    rig.scribble({room.header, header_size});
    rig.scribble(room.payload);
    to.owed.emplace_back(from.rank(), Bytes{room.header, header_size}, room.payload);
    path.commit();
    return Outcome::done;
  }

  std::vector<std::byte> header(header_size);
  Operation& operation = from.operations.emplace_back(from);
  operation.bytes.resize(std::min(payload_size, path.traits.max_payload));
  rig.scribble(header);
  rig.scribble(operation.bytes);
  const Fingerprint fragment(from.rank(), header, operation.bytes);
  const Outcome outcome = path.send(header, operation.bytes, operation);
  if (outcome == Outcome::done || outcome == Outcome::posted) to.owed.push_back(fragment);
  rig.scribble(header);
  operation.posted = outcome == Outcome::posted;
  if (!operation.posted) rig.scribble(operation.bytes);
  if (outcome == Outcome::retry) operation.bytes = std::vector<std::byte>();  // there may be very many of these
  return outcome;
}

void Link::send(Start start, std::size_t header_size, std::size_t payload_size) const {
  rig.poll_until("a path to accept a fragment", [&] {
    const Outcome outcome = offer(start, header_size, payload_size);
    require(outcome != Outcome::failed, "the path from rank {} to rank {} answered `failed`", from.rank(), to.rank());
    return outcome != Outcome::retry;
  });
}

void Link::fill(Start start) const {
  for (int count = 0; count < 1024 && offer(start, 32, 24_KiB) != Outcome::retry; ++count) {
  }
}

Rig::Rig(const Opener& open, Clock::duration patience, Peer size) : patience_(patience) {
  checked(getrandom(secret.data(), secret.size(), 0), "make a secret");
  for (Peer rank = 0; rank < size; ++rank) ranks_.emplace_back(*this, rank);
  for (Rank& rank : ranks_) {
    btl::Offer offer = open(rank);
    require(static_cast<bool>(offer), "the transport declined to run: {}", offer.reason);
    rank.transport = std::move(offer.product);
    rank.address = rank.transport->address();
    require(!rank.address.empty(), "the transport's address is empty");
  }
  started = true;
  for (Rank& rank : ranks_) {
    rank.transport->start(rank);
    descriptors_.push_back(rank.transport->descriptor());
  }
  alarms_.resize(ranks_.size());
}

std::vector<Link> Rig::rails(Peer from, Peer to) {
  std::vector<Link> links;
  for (btl::Path* path : (*this)[from].transport->paths_to(to)) {
    links.push_back({*this, (*this)[from], (*this)[to], *path});
  }
  return links;
}

Link Rig::link(Peer from, Peer to) {
  const std::vector<Link> links = rails(from, to);
  if (links.empty()) throw Skip{from == to ? "it does not reach its own rank" : "it reaches only its own rank"};
  return links.front();
}

Link Rig::link() {
  if (!rails(0, 1).empty()) return link(0, 1);
  require(!rails(0, 0).empty(), "the transport reaches no rank on its own host");
  return link(0, 0);
}

void Rig::wait(std::string_view what, const std::function<bool()>& done, const std::function<void()>& step) {
  const Clock::time_point start = Clock::now();
  while (!done()) {
    const Clock::duration waited = Clock::now() - start;
    step();
    require(complaint_.empty(), "{}", complaint_);
    if (waited > patience_ && !done()) throw Error("gave up waiting for {}", what);
    if (waited > 20ms) std::this_thread::sleep_for(100us);
  }
}

void Rig::poll_until(std::string_view what, const std::function<bool()>& done, Rank* only) {
  wait(what, done, [&] {
    for (Rank& rank : ranks_) {
      if (only != nullptr && only != &rank) continue;
      if (std::exchange(alarms_[rank.rank()], std::nullopt)) rank.transport->woke();
      rank.poll();
    }
  });
}

void Rig::sleep_until(std::string_view what, const std::function<bool()>& done, Rank& busy,
                      const std::function<void()>& work) {
  const auto take_turn = [&](Rank& rank) {
    auto& alarm = alarms_[rank.rank()];
    if (std::exchange(alarm, std::nullopt)) rank.transport->woke();
    for (bool idle = false; !idle;) {
      idle = rank.poll() == 0;
      if (&rank == &busy) work();
    }
    rank.flush();
    const Clock::duration limit = rank.transport->prepare_to_sleep();
    alarm = Clock::now() + std::clamp<Clock::duration>(limit, 0s, 2 * patience_);
  };
  for (Rank& rank : ranks_) {
    if (&rank != &busy && !alarms_[rank.rank()]) take_turn(rank);
  }
  take_turn(busy);
  wait(what, done, [&] {
    for (Rank& rank : ranks_) {
      if (readable(descriptors_[rank.rank()]) || alarms_[rank.rank()] <= Clock::now()) take_turn(rank);
    }
  });
}

bool Rig::all_arrived() const {
  return std::ranges::all_of(ranks_, [](const Rank& rank) {
    if (rank.forgiven.empty()) return rank.delivered.size() >= rank.owed.size();
    return std::ranges::all_of(rank.owed, [&](const Fingerprint& sent) {
      return std::ranges::find(rank.delivered, sent) != rank.delivered.end();
    });
  });
}

void Rig::settle() {
  poll_until("fragments that were accepted, and so are lost", [&] { return all_arrived(); });
  poll_until("the completion of a posted operation", [&] {
    return std::ranges::all_of(ranks_, [](const Rank& rank) {
      return std::ranges::none_of(rank.operations, [](const Operation& op) { return op.posted && !op.completions; });
    });
  });
  int afterthoughts = 0;  // gives a duplicate the time to show itself
  poll_until("nothing", [&] { return ++afterthoughts > 32; });
  for (const Rank& rank : ranks_) {
    require_exactly_what_is_owed(rank);
    for (const Operation& operation : rank.operations) {
      require(operation.completions == (operation.posted ? 1 : 0), "an operation that was {} completed {} times",
              operation.posted ? "posted" : "not posted", operation.completions);
      require(!operation.posted || operation.succeeded || failures_expected, "an operation failed on a sound path");
    }
  }
}

void Rig::complain(std::string complaint) {
  if (complaint_.empty()) complaint_ = std::move(complaint);
}

void Rig::scribble(WritableBytes memory) {
  const auto next = [this] { return noise_ = noise_ * 6364136223846793005U + 1442695040888963407U; };
  std::size_t at = 0;
  for (; at + sizeof noise_ <= memory.size(); at += sizeof noise_) store(&memory[at], next());
  for (; at < memory.size(); ++at) memory[at] = static_cast<std::byte>(next() >> 56);
}

}  // namespace weft::conformance
