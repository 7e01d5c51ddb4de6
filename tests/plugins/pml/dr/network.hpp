// Two dr channels over a simulated network with a virtual clock. Everything follows from a seed.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "channel.hpp"

namespace weft::pml::dr::test {

using Data = std::vector<std::byte>;

struct World {
  explicit World(unsigned seed) : random(seed) {}
  bool chance(double probability) {
    return probability > 0 && static_cast<double>(random()) < probability * std::minstd_rand::modulus;
  }
  std::size_t below(std::size_t limit) { return random() % limit; }

  std::minstd_rand random;
  Time now = Time{} + 1h;
};

struct Faults {
  double drop = 0, duplicate = 0, corrupt = 0, reorder = 0, reset = 0;
};

/// One direction of one rail.
class Cable final : public btl::Path {
 public:
  struct Packet {
    Data header, payload;
  };

  Cable(World& world, const btl::Traits& declared, std::size_t largest_room)
      : Path(declared), world_(world), largest_room_(largest_room) {}

  std::string name() const override { return "cable"; }

  btl::Room reserve(std::size_t header_size, std::size_t payload_size) override {
    if (const btl::Outcome outcome = readiness(); outcome != btl::Outcome::done) return {outcome};
    reserved_ = {Data(header_size), Data(std::min(payload_size, largest_room_))};
    return {btl::Outcome::done, reserved_.header.data(), reserved_.payload};
  }
  void commit() override { carry(std::move(reserved_)); }

  btl::Outcome send(Bytes header, Bytes payload, btl::Completion& sent) override {
    if (const btl::Outcome outcome = readiness(); outcome != btl::Outcome::done) return outcome;
    carry({{header.begin(), header.end()}, {payload.begin(), payload.end()}});
    (is_cut() ? stuck_ : finished_).push_back(&sent);
    return btl::Outcome::posted;
  }

  void reset() override {
    break_both_ways();
    broken_ = opposite->broken_ = failure_due_ = false;
  }

  /// As the sender's transport: completes sends, and says whether the path has just failed.
  bool poll_sender() {
    if (!is_cut()) finished_.insert(finished_.end(), stuck_.begin(), stuck_.end()), stuck_.clear();
    for (btl::Completion* sent : std::exchange(finished_, {})) sent->completed(true);
    return std::exchange(failure_due_, false);
  }

  /// As the receiver's: hands over what is due.
  template <class Take>
  void poll_receiver(Take take) {
    while (!in_flight_.empty() && in_flight_.begin()->first <= world_.now) {
      const Packet packet = std::move(in_flight_.extract(in_flight_.begin()).mapped());
      take(packet.header, packet.payload);
      if (world_.chance(faults.reset)) break_both_ways();
    }
  }

  Time next_arrival() const { return in_flight_.empty() ? Time::max() : in_flight_.begin()->first; }
  bool has_news() const { return failure_due_ || !finished_.empty(); }
  bool is_cut() const { return world_.now >= cut_from && world_.now < cut_until; }

  Cable* opposite = nullptr;
  Faults faults;
  Clock::duration latency = 20us;
  Time cut_from{}, cut_until{};
  /// Sees each packet first, and may change it.
  std::function<void(Packet&)> tamper;
  std::size_t bytes_carried = 0;

 private:
  btl::Outcome readiness() const {
    return broken_ ? btl::Outcome::failed : in_flight_.size() >= 48 ? btl::Outcome::retry : btl::Outcome::done;
  }

  void break_both_ways() {
    for (Cable* cable : {this, opposite}) {
      cable->in_flight_.clear();
      cable->finished_.insert(cable->finished_.end(), cable->stuck_.begin(), cable->stuck_.end());
      cable->stuck_.clear();
      cable->broken_ = cable->failure_due_ = true;
    }
  }

  void carry(Packet packet) {
    if (tamper) tamper(packet);
    if (is_cut() || world_.chance(faults.drop)) return;
    bytes_carried += packet.payload.size();
    if (world_.chance(faults.corrupt)) {
      Data& victim = packet.payload.empty() || world_.chance(0.5) ? packet.header : packet.payload;
      victim[world_.below(victim.size())] ^= static_cast<std::byte>(1 + world_.below(255));
      if (world_.chance(0.1)) victim.resize(1 + world_.below(victim.size()));
    }
    const auto arrival = [&] {
      return world_.now + latency * (world_.chance(faults.reorder) ? 2 + world_.below(200) : 1);
    };
    if (world_.chance(faults.duplicate)) in_flight_.emplace(arrival(), packet);
    in_flight_.emplace(arrival(), std::move(packet));
  }

  World& world_;
  std::size_t largest_room_;
  Packet reserved_;
  std::multimap<Time, Packet> in_flight_;
  std::vector<btl::Completion*> finished_, stuck_;
  bool broken_ = false;
  bool failure_due_ = false;
};

/// A rank: it sends a script of numbered fragments, and checks those of the other.
class Station final : public Channel {
 public:
  struct Message {
    Traffic traffic;
    bool in_place;
    Data payload;
  };

  Station(World& world, Stores& stores, const std::vector<std::vector<btl::Path*>>& paths, Sequence first)
      : Channel(stores, paths, 30s, first), world_(world) {
    for (const auto& level : paths) {
      for (btl::Path* path : level) cables.push_back(static_cast<Cable*>(path));
    }
  }

  void add(Traffic traffic, bool in_place, std::size_t size) {
    Data payload(size);
    for (std::size_t i = 0; i < size; i += 7) payload[i] = static_cast<std::byte>(i / 7 + script.size());
    script.push_back({traffic, in_place, std::move(payload)});
  }

  void step(const Station& other) {
    if (world_.now < away_until) return;
    wants_poll_ = false;
    for (Cable* cable : cables) {
      if (cable->poll_sender()) failed(*cable, "reset");
      cable->opposite->poll_receiver([&](Bytes header, Bytes payload) {
        if (const Bytes inner = header_to_place(header, payload.size()); !inner.empty()) place(other, inner, payload);
        arrived(header, payload, [&](Bytes inner, Bytes data) { check(other, inner, data); });
      });
    }
    while (sent_ < script.size() && offer(script[sent_], static_cast<std::uint32_t>(sent_))) ++sent_;
    wants_poll_ |= poll(world_.now) > 0;
  }

  Time next_step() const {
    Time next = wants_poll_ ? world_.now : deadline();
    for (const Cable* cable : cables) {
      next = std::min({next, cable->opposite->next_arrival(), cable->has_news() ? world_.now : Time::max()});
    }
    if (is_blocked()) next = std::min(next, world_.now + 5ms);  // room comes with no event of this station's
    return std::max(next, away_until);
  }

  bool has_finished(const Station& other) const {
    return has_its_buffers_back() && drained() && delivered_ == other.script.size();
  }
  bool has_its_buffers_back() const { return sent_ == script.size() && std::ranges::none_of(buffers_, &Buffer::lent); }

  std::vector<Cable*> cables;
  std::vector<Message> script;
  Time away_until{};
  std::string fault;  ///< The first promise that was broken.
  std::size_t placed = 0;
  std::string given_up_after;
  std::vector<std::pair<Time, bool>> rail_changes;

 private:
  /// What a send in place reads. As a program would, it is overwritten as soon as it is given back.
  struct Buffer final : btl::Completion {
    explicit Buffer(Data payload) : bytes(std::move(payload)) {}
    void completed(bool /*succeeded*/) override {
      std::ranges::fill(bytes, std::byte{0xee});
      lent = false;
    }

    Data bytes;
    bool lent = true;
  };

  bool offer(const Message& message, std::uint32_t number) {
    if (message.in_place) {
      Buffer& buffer = buffers_.emplace_back(message.payload);
      const auto outcome = send(message.traffic, std::as_writable_bytes(std::span(&number, 1)), buffer.bytes, buffer);
      if (outcome == btl::Outcome::done) buffer.completed(true);
      if (!btl::is_accepted(outcome)) buffers_.pop_back();
      return btl::is_accepted(outcome);
    }
    const btl::Room room = reserve(message.traffic, sizeof number, message.payload.size());
    if (room.outcome != btl::Outcome::done) return false;
    store(room.header, number);
    std::ranges::copy(message.payload, room.payload.begin());
    commit(message.traffic, room);
    return true;
  }

  bool require(bool holds, const char* promise) {
    if (!holds && fault.empty()) fault = promise;
    return holds;
  }

  /// The engine would let this payload, damaged or not, be written to a receive's buffer.
  void place(const Station& other, Bytes header, Bytes payload) {
    const std::uint32_t number = header.size() == 4 ? load<std::uint32_t>(header.data()) : ~0U;
    if (!require(number < other.script.size(), "placed by an intact header")) return;
    seen_.resize(other.script.size());
    require(payload.size() == other.script[number].payload.size() && !seen_[number], "placed only where it is missing");
    for (std::uint32_t earlier = next_ordered_; earlier < number; ++earlier) {
      const bool is_loose =
          other.script[number].traffic == Traffic::loose || other.script[earlier].traffic == Traffic::loose;
      require(is_loose || seen_[earlier], "placed in order");
    }
    ++placed;
  }

  void check(const Station& other, Bytes header, Bytes payload) {
    if (!require(header.size() == 4 && load<std::uint32_t>(header.data()) < other.script.size(), "intact")) return;
    const auto number = load<std::uint32_t>(header.data());
    const Message& message = other.script[number];
    seen_.resize(other.script.size());
    require(Data(payload.begin(), payload.end()) == message.payload, "intact");
    require(!seen_[number], "exactly once");
    seen_[number] = true;
    ++delivered_;
    if (message.traffic == Traffic::loose) return;
    require(number >= next_ordered_, "in order");
    next_ordered_ = number;
  }

  Time now() const override { return world_.now; }
  void needs_poll(bool /*at_once*/) override { wants_poll_ = true; }
  void rail_changed(const Rail& rail) override { rail_changes.emplace_back(world_.now, rail.up); }
  void gave_up(std::string_view tried) override { given_up_after = tried; }

  World& world_;
  std::size_t sent_ = 0, delivered_ = 0;
  std::deque<Buffer> buffers_;
  std::uint32_t next_ordered_ = 0;
  std::vector<bool> seen_;
  bool wants_poll_ = true;
};

struct Shape {
  std::vector<std::size_t> rails_by_level{1};
  btl::Traits traits{.in_place_from = 512};
  std::size_t largest_room = btl::never;
  Sequence first = 0;
};

struct Network {
  Network(unsigned seed, const Shape& shape) : world(seed) {
    std::vector<std::vector<btl::Path*>> ours, theirs;
    for (const std::size_t rails : shape.rails_by_level) {
      ours.emplace_back(), theirs.emplace_back();
      for (std::size_t rail = 0; rail < rails; ++rail) {
        Cable* out = cables.emplace_back(std::make_unique<Cable>(world, shape.traits, shape.largest_room)).get();
        Cable* back = cables.emplace_back(std::make_unique<Cable>(world, shape.traits, shape.largest_room)).get();
        out->opposite = back, back->opposite = out;
        ours.back().push_back(out), theirs.back().push_back(back);
      }
    }
    a = std::make_unique<Station>(world, stores, ours, shape.first);
    b = std::make_unique<Station>(world, stores, theirs, shape.first);
  }

  void cut(std::size_t rail, Clock::duration after, Clock::duration lasting) const {
    for (Cable* cable : {a->cables[rail], b->cables[rail]}) {
      cable->cut_from = world.now + after;
      cable->cut_until = cable->cut_from + lasting;
    }
  }

  /// Steps from event to event until `done`, the limit, or nothing is left to happen.
  template <class Done>
  void run_until(Clock::duration limit, Done done) {
    const Time end = world.now + limit;
    for (;;) {
      a->step(*b);
      b->step(*a);
      const Time next = std::min(a->next_step(), b->next_step());
      if (done() || next > end) return;
      world.now = std::max(next, world.now + 1us);
    }
  }

  /// Returns the first promise that was broken, or nothing.
  std::string run() {
    const auto finished = [this] { return a->has_finished(*b) && b->has_finished(*a); };
    run_until(10min, [&] { return finished() || !a->fault.empty() || !b->fault.empty(); });
    if (!a->fault.empty() || !b->fault.empty()) return a->fault.empty() ? b->fault : a->fault;
    if (!finished()) return "finished";
    return a->holds_nothing() && b->holds_nothing() && stores.blocks.in_use() == 0 ? "" : "memory returned";
  }

  World world;
  Stores stores;
  std::vector<std::unique_ptr<Cable>> cables;
  std::unique_ptr<Station> a, b;
};

}  // namespace weft::pml::dr::test
