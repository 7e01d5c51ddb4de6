// Two engines in one process, joined by wires whose fragments a test can see, hold back and forge.
#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <vector>

#include <weft/pml/bound_engine.hpp>
#include <weft/pml/calls.hpp>

namespace weft::pml::test {

using Data = std::vector<std::byte>;

/// One direction. It also gets and puts, by plain copies.
class Wire final : public btl::Path {
 public:
  struct Fragment {
    Data header;
    Data payload;
    btl::Completion* sent = nullptr;
  };

  using Path::Path;
  std::string name() const override { return "wire"; }

  btl::Room reserve(std::size_t header_size, std::size_t payload_size) override {
    if (in_flight.size() >= capacity) return {btl::Outcome::retry};
    reserved_ = {Data(header_size), Data(std::min(payload_size, traits.max_payload))};
    return {btl::Outcome::done, reserved_.header.data(), reserved_.payload};
  }
  void commit() override { carry(std::move(reserved_)); }

  btl::Outcome send(Bytes header, Bytes payload, btl::Completion& sent) override {
    if (in_flight.size() >= capacity) return btl::Outcome::retry;
    carry({{header.begin(), header.end()}, {payload.begin(), payload.end()}, &sent});
    return btl::Outcome::posted;
  }

  std::unique_ptr<btl::Exposure> expose(WritableBytes memory) override {
    auto exposure = std::make_unique<btl::Exposure>();
    store(exposure->key.bytes.data(), memory.data());
    exposure->mapped = mapped;
    return exposure;
  }
  btl::Outcome get(WritableBytes into, const btl::Key& key, std::size_t offset, btl::Completion&) override {
    return copy(into.data(), load<std::byte*>(key.bytes.data()) + offset, into.size(), bytes_got);
  }
  btl::Outcome put(Bytes from, const btl::Key& key, std::size_t offset, btl::Completion&) override {
    return copy(load<std::byte*>(key.bytes.data()) + offset, from.data(), from.size(), bytes_put);
  }

  std::deque<Fragment> in_flight;
  std::size_t capacity = 4;
  bool mapped = false;
  bool remote_access_fails = false;

  /// The kinds of fragment carried so far, with repeats left out.
  std::vector<wire::Type> kinds;
  std::size_t bytes_got = 0;
  std::size_t bytes_put = 0;

 private:
  void carry(Fragment fragment) {
    const auto kind = load<wire::Type>(fragment.header.data());
    if (kinds.empty() || kinds.back() != kind) kinds.push_back(kind);
    in_flight.push_back(std::move(fragment));
  }

  btl::Outcome copy(std::byte* to, const std::byte* from, std::size_t size, std::size_t& total) const {
    if (remote_access_fails) return btl::Outcome::failed;
    std::copy_n(from, size, to);
    total += size;
    return btl::Outcome::done;
  }

  Fragment reserved_;
};

class WireLink final : public Link {
 public:
  struct Shared {
    Wire& wire;
  };

  WireLink(Shared& shared, Engine&, Peer) : wire_(shared.wire) { traits_ = wire_.traits; }

  btl::Room reserve(Traffic, std::size_t header, std::size_t payload) override {
    return wire_.reserve(header, payload);
  }
  void commit(Traffic, const btl::Room&) override { wire_.commit(); }
  btl::Outcome send(Traffic, WritableBytes header, Bytes payload, btl::Completion& sent) override {
    return wire_.send(header, payload, sent);
  }
  btl::Path* remote_rail(std::uint16_t) override {
    return traits_.remote_access == btl::RemoteAccess::none ? nullptr : &wire_;
  }
  std::string route() const override { return wire_.name(); }

  template <class Deliver>
  void arrived(Bytes header, Bytes payload, Deliver deliver) {
    deliver(header, payload);
  }
  static Bytes header_to_place(Bytes header, std::size_t) { return header; }
  void failed(btl::Path&, std::string_view) {}

 private:
  Wire& wire_;
};

class PairContext final : public Context {
 public:
  explicit PairContext(int own_rank) : Context(7, make_ref<Group>(2, 0, 1), own_rank) {}
};

/// One of the two ranks. Each call first makes its engine the selected one.
struct Side {
  Side(int own_rank, const btl::Traits& traits, const EngineOptions& options)
      : rank(own_rank), out(traits), engine(options, out), context(make_ref<PairContext>(own_rank)) {}

  Route route(int tag = 0) {
    selected = &engine;
    return {*context, 1 - rank, tag};
  }
  Request& prepare(Kind kind, const Data& data, int tag = 0) {
    return pml::prepare(kind, Buffer::of_bytes(data.data(), data.size()), route(tag));
  }
  Request& start(Request& request) {
    selected = &engine;
    pml::start(request);
    return request;
  }
  Request& send(const Data& data, Kind kind = Kind::standard_send, int tag = 0) {
    return start(prepare(kind, data, tag));
  }
  Request& receive(Data& data, int tag = 0) { return start(prepare(Kind::receive, data, tag)); }

  /// Takes what `other` has sent, and polls.
  std::size_t step(Side& other) {
    std::size_t events = 0;
    for (; !other.out.in_flight.empty(); ++events) {
      const Wire::Fragment fragment = std::move(other.out.in_flight.front());
      other.out.in_flight.pop_front();
      engine.arrived(other.rank, fragment.header, fragment.payload);
      if (fragment.sent != nullptr) fragment.sent->completed(true);
    }
    return events + engine.poll();
  }

  int rank;
  Wire out;
  BoundEngine<WireLink> engine;
  Ref<PairContext> context;
};

struct Bench {
  explicit Bench(const btl::Traits& traits = {.eager_limit = 1000, .max_payload = 256},
                 const EngineOptions& options = {2, 64_KiB})
      : sender(0, traits, options), receiver(1, traits, options) {}

  void settle() {
    while (receiver.step(sender) + sender.step(receiver) > 0) {
    }
  }

  Side sender;
  Side receiver;
};

inline Data pattern(std::size_t size, std::size_t seed = 1) {
  Data data(size);
  for (std::size_t i = 0; i < size; ++i) data[i] = static_cast<std::byte>((i * 31 + seed) % 251 + 1);
  return data;
}

}  // namespace weft::pml::test
