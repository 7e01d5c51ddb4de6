#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "faulty_transport.hpp"

namespace weft::btl::fault {
namespace {

Time now() { return progress::Clock::now().time_since_epoch(); }

/// Whatever goes round the fragments would go round the faults too.
Traits restricted(Traits traits, const Faults& faults) {
  traits.ordered = traits.ordered && faults.reorder == 0;
  traits.shared_memory = false;
  traits.remote_access = RemoteAccess::none;
  return traits;
}

class FaultyPath final : public Path {
 public:
  FaultyPath(Path& inner, const Faults& faults, const Cutter& cutter)
      : Path(restricted(inner.traits, faults)), inner_(inner), cutter_(cutter) {}

  bool wraps(const Path& path) const noexcept { return &inner_ == &path; }

  std::string name() const override { return "fault:" + inner_.name(); }

  Room reserve(std::size_t header_size, std::size_t payload_size) override {
    return inner_.reserve(header_size, payload_size);
  }

  void commit() override {
    if (cutter_.carries(now())) inner_.commit();
  }

  Outcome send(Bytes header, Bytes payload, Completion& sent) override {
    // A refused fragment has had its throw: back-pressure must not change the schedule.
    if (!refused_ && !cutter_.carries(now())) return Outcome::done;
    const Outcome outcome = inner_.send(header, payload, sent);
    refused_ = outcome == Outcome::retry;
    return outcome;
  }

  void reset() override { inner_.reset(); }

 private:
  Path& inner_;
  Cutter cutter_;
  bool refused_ = false;
};

class FaultyTransport final : public Transport, private Receiver {
 public:
  FaultyTransport(std::unique_ptr<Transport> inner, Peer rank, const Plan& plan)
      : inner_(std::move(inner)), rank_(rank), plan_(plan) {}

  std::vector<std::byte> address() const override { return inner_->address(); }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    inner_->start(*this);
  }

  std::vector<Path*> paths_to(Peer peer) override {
    std::vector<Path*> paths;
    for (const auto& rail : rails_to(peer)) paths.push_back(rail.get());
    return paths;
  }

  std::size_t poll() override {
    std::size_t events = inner_->poll();
    for (auto& entry : channels_) {
      if (!entry.second.empty()) events += release(entry.first, entry.second);
    }
    return events;
  }

  void flush() override { inner_->flush(); }
  bool drained() const override { return inner_->drained(); }
  int descriptor() const override { return inner_->descriptor(); }
  void woke() override { inner_->woke(); }

  progress::Clock::duration prepare_to_sleep() override {
    const progress::Clock::duration limit = inner_->prepare_to_sleep();
    Time due = Time::max();
    for (const auto& entry : channels_) due = std::min(due, entry.second.next_due());
    return due == Time::max() ? limit : std::min(limit, std::max(due - now(), Time::zero()));
  }

 private:
  using Rails = std::vector<std::unique_ptr<FaultyPath>>;

  void arrived(Peer from, Bytes header, Bytes payload) override {
    if (!plan_.faults.any()) {
      receiver_->arrived(from, header, payload);
      return;
    }
    auto known = channels_.find(from);
    if (known == channels_.end()) known = channels_.try_emplace(from, plan_.faults, dice(from, rank_, 0)).first;
    known->second.put(header, payload, now());
    release(from, known->second);
  }

  std::byte* destination(Peer from, Bytes header, std::size_t payload_size) override {
    return plan_.faults.any() ? nullptr : receiver_->destination(from, header, payload_size);
  }

  void failed(Peer peer, Path& path, std::string_view reason) override {
    for (const auto& rail : rails_to(peer)) {
      if (rail->wraps(path)) receiver_->failed(peer, *rail, reason);
    }
  }

  std::size_t release(Peer from, Channel& channel) {
    return channel.release(now(), [&](Bytes header, Bytes payload) { receiver_->arrived(from, header, payload); });
  }

  const Rails& rails_to(Peer peer) {
    const auto [entry, added] = rails_.try_emplace(peer);
    Rails& rails = entry->second;
    if (!added) return rails;
    for (Path* path : inner_->paths_to(peer)) {
      const bool spared = plan_.cut_rail >= 0 && plan_.cut_rail != std::ssize(rails);
      const Cutter cutter(spared ? Cuts{} : plan_.cuts, dice(rank_, peer, 1 + rails.size()));
      rails.push_back(std::make_unique<FaultyPath>(*path, plan_.faults, cutter));
    }
    return rails;
  }

  Dice dice(Peer from, Peer to, std::uint64_t purpose) const {
    return {plan_.seed, purpose << 56 ^ static_cast<std::uint64_t>(from) << 28 ^ static_cast<std::uint64_t>(to)};
  }

  std::unique_ptr<Transport> inner_;
  Peer rank_;
  Plan plan_;
  Receiver* receiver_ = nullptr;
  std::map<Peer, Rails> rails_;
  std::map<Peer, Channel> channels_;
};

}  // namespace

std::unique_ptr<Transport> make_faulty(std::unique_ptr<Transport> inner, Peer rank, const Plan& plan) {
  return std::make_unique<FaultyTransport>(std::move(inner), rank, plan);
}

}  // namespace weft::btl::fault
