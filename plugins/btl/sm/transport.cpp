#include <algorithm>
#include <bit>
#include <unordered_map>

#include <weft/btl/plugin.hpp>
#include <weft/progress/fence.hpp>

#include "path.hpp"

namespace weft::btl::sm {
namespace {

using progress::Clock;

constexpr SizeParameter eager_limit{
    .name = "btl_sm_eager_limit",
    .default_value = 512_KiB,
    .max = 64_MiB,
    .help =
        "Largest message sent before its receive is posted. Raising it saves a round trip and costs the receiver "
        "memory. The default falls above 128 ranks, as far as 128KiB.",
};
constexpr FlagParameter kernel_copy{
    .name = "btl_sm_kernel_copy",
    .default_value = true,
    .help = "Let a receiver read a large message with process_vm_readv while its sender computes, if the host allows.",
};

/// Stands for the path to a peer that ended before its memory was first opened.
class DeadEnd final : public Path {
 public:
  using Path::Path;
  std::string name() const override { return "sm"; }
  Room reserve(std::size_t /*header_size*/, std::size_t /*payload_size*/) override { return {Outcome::failed}; }
  void commit() override {}

  bool mourned = false;
};

/// Polls the rings of the peers that have been active lately. Any other peer knocks first.
class SharedMemory final : public Transport {
 public:
  SharedMemory(const Settings& settings, Job& job)
      : job_(job),
        local_(job.rank(), job.size(), settings.get(kernel_copy)),
        home_(local_.home.as<Home>()),
        traits_{.eager_limit = eager_limit_for(job, settings, eager_limit, settings.get(eager_limit)),
                .megabits = 200'000,
                .shared_memory = true,
                .remote_access = RemoteAccess::fallback} {}

  std::vector<std::byte> address() const override {
    const Bytes bytes = bytes_of(local_.address);
    return {bytes.begin(), bytes.end()};
  }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    if (progress::crowded()) local_.foresight = dynamic_cast<Foresight*>(&receiver);
  }

  std::vector<Path*> paths_to(Peer peer) override {
    if (SharedPath* path = path_to(peer, time_to_die)) return {path};
    return dead_ends_.contains(peer) ? std::vector<Path*>{&dead_ends_.at(peer)} : std::vector<Path*>{};
  }

  std::size_t poll() override {
    if (home_.knocked.load(std::memory_order_relaxed) || --polls_until_sweep_ == 0) [[unlikely]] {
      tend();
    }
    std::size_t fragments = 0;
    for (SharedPath* path : polled_) {
      if (!path->has_arrival()) continue;
      fragments += path->drain(*receiver_);
      path->active = true;
    }
    return fragments;
  }

  int descriptor() const override { return local_.doorbell.descriptor(); }

  Clock::duration prepare_to_sleep() override {
    home_.asleep.store(true);
    std::vector<SharedPath*> refused;
    for (const auto& [peer, path] : paths_) {
      if (path->ask_for_room()) refused.push_back(path.get());
    }
    if (!polled_.empty() || !refused.empty()) stop_polling([](const SharedPath&) { return true; });
    const bool has_room = std::ranges::count_if(refused, &SharedPath::room_has_come) > 0;
    return has_room || !polled_.empty() || home_.knocked.load() ? Clock::duration::zero() : forever;
  }

  void woke() override {
    home_.asleep.store(false);
    local_.doorbell.clear();
    polls_until_sweep_ = 1;
  }

 private:
  /// Polling this many quiet rings costs less than dropping one.
  static constexpr std::size_t always_polled = 8;
  static constexpr unsigned sweep_period = 1U << 14;
  static constexpr Clock::duration roll_call_period = std::chrono::milliseconds(900);
  /// A process closes its files a moment before it counts as ended.
  static constexpr std::chrono::milliseconds time_to_die{500};

  SharedPath* path_to(Peer peer, std::chrono::milliseconds patience = {}) {
    if (const auto known = paths_.find(peer); known != paths_.end()) return known->second.get();
    if (peer == local_.rank || dead_ends_.contains(peer) || !job_.same_host(peer)) return nullptr;
    const std::vector<std::byte> published = job_.address_of(peer);
    if (published.size() != sizeof(Address)) return nullptr;
    const auto address = load<Address>(published.data());
    if (address.neighbourhood != local_.address.neighbourhood) return nullptr;
    try {
      return paths_.emplace(peer, std::make_unique<SharedPath>(local_, peer, address, traits_)).first->second.get();
    } catch (const Error&) {
      if (!host::has_ended(address.file.process, patience)) throw;
      dead_ends_.try_emplace(peer, traits_);
      return nullptr;
    }
  }

  [[gnu::noinline]] void tend() {
    if (polls_until_sweep_ == 0) {
      polls_until_sweep_ = sweep_period;
      if (polled_.size() > always_polled)
        stop_polling([](SharedPath& path) { return !std::exchange(path.active, false); });
      call_roll();
    }
    if (home_.knocked.exchange(false)) answer_knocks();
  }

  void answer_knocks() {
    for (Peer first = 0; first < job_.size(); first += 64) {
      std::atomic<std::uint64_t>& word = home_.knockers[first / 64];
      for (std::uint64_t bits = word.load() != 0 ? word.exchange(0) : 0; bits != 0; bits &= bits - 1) {
        const Peer peer = first + std::countr_zero(bits);
        try {
          start_polling(peer);
        } catch (const Error&) {
          // The peer may be in the middle of ending. If not, the next roll call fails the same way.
          unanswered_.push_back(peer);
          last_roll_call_ = Clock::now();
        }
      }
    }
  }

  void start_polling(Peer peer) {
    SharedPath* path = path_to(peer);
    if (path == nullptr || std::exchange(path->polled, true)) return;
    path->set_watched(true);
    path->active = true;
    polled_.push_back(path);
  }

  /// A record may be written just as its ring is dropped. Either its writer then sees that it has to knock, or the
  /// record is seen here, and the ring stays.
  template <class Test>
  void stop_polling(Test is_quiet) {
    const auto is_busy = [&](SharedPath* path) { return !is_quiet(*path); };
    const std::span quiet(std::partition(polled_.begin(), polled_.end(), is_busy), polled_.end());
    if (quiet.empty() && !home_.asleep.load()) return;
    for (SharedPath* path : quiet) path->set_watched(path->polled = false);
    __sync_synchronize();
    if (local_.address.heavy_fence != 0) progress::heavy_fence(progress::FenceScope::processes);
    for (SharedPath* path : quiet) {
      if (path->has_arrival()) path->set_watched(path->polled = true);
    }
    std::erase_if(polled_, [](const SharedPath* path) { return !path->polled; });
  }

  /// Not every launcher ends a job when one rank dies, and shared memory gives no sign of it.
  void call_roll() {
    const Clock::time_point now = Clock::now();
    if (now - last_roll_call_ < roll_call_period) return;
    last_roll_call_ = now;
    for (const Peer peer : std::exchange(unanswered_, {})) start_polling(peer);
    std::vector<std::pair<Peer, Path*>> ended;
    for (auto& [peer, path] : dead_ends_) {
      if (!std::exchange(path.mourned, true)) ended.emplace_back(peer, &path);
    }
    for (const auto& [peer, path] : paths_) {
      if (!path->peer_has_ended()) continue;
      if (path->has_arrival()) {
        start_polling(peer);  // it may have died before it could knock
      } else if (!std::exchange(path->mourned, true)) {
        ended.emplace_back(peer, path.get());
      }
    }
    for (const auto& [peer, path] : ended) receiver_->failed(peer, *path, "its process has ended");
  }

  Job& job_;
  Local local_;
  Home& home_;
  Traits traits_;
  Receiver* receiver_ = nullptr;
  std::vector<SharedPath*> polled_;
  std::vector<Peer> unanswered_;  // knocked, but their memory could not be opened
  unsigned polls_until_sweep_ = sweep_period;
  Clock::time_point last_roll_call_ = Clock::now();
  std::unordered_map<Peer, std::unique_ptr<SharedPath>> paths_;
  std::unordered_map<Peer, DeadEnd> dead_ends_;
};

Offer open(const Settings& settings, Job& job) {
  if (job.size() == 1) return Decline{"the job has one rank"};
  if (static_cast<std::size_t>(job.size()) > max_ranks)
    return Decline{fmt::format("the job has over {} ranks", max_ranks)};
  return std::make_unique<SharedMemory>(settings, job);
}

}  // namespace

extern "C" const Plugin weft_plugin{.name = "sm",
                                    .summary = "Shared memory between ranks on one host",
                                    .priority = 80,
                                    .parameters = {eager_limit, kernel_copy},
                                    .open = open};

}  // namespace weft::btl::sm
