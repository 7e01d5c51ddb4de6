#include <deque>

#include <weft/btl/plugin.hpp>
#include <weft/core/block_cache.hpp>
#include <weft/core/copy.hpp>

namespace weft::btl::self {
namespace {

constexpr SizeParameter eager_limit{
    .name = "btl_self_eager_limit",
    .default_value = 256_KiB,
    .max = 64_MiB,
    .help = "Largest message that a rank can send to itself before it posts the receive.",
};

/// Queues fragments until the next poll. Large payloads stay where they are, and so are copied once.
class Loop final : public Path {
 public:
  using Path::Path;

  std::string name() const override { return "self"; }

  Room reserve(std::size_t header_size, std::size_t payload_size) override {
    if (blocks_.in_use() > queue_limit) return {Outcome::retry};
    const WritableBytes bytes = add(header_size, std::min(payload_size, piece_size)).block.bytes();
    return {Outcome::done, bytes.data(), bytes.subspan(header_size)};
  }

  void commit() override {
    ++committed_;
    if (std::exchange(resting_, false)) progress::stir();
    if (has_sleeper) progress::poll_within();  // nothing else would wake it
  }

  Outcome send(Bytes header, Bytes payload, Completion& sent) override {
    if (blocks_.in_use() > queue_limit) return Outcome::retry;
    Fragment& fragment = add(header.size(), 0);
    copy_bytes(fragment.block.bytes().data(), header.data(), header.size());
    fragment.payload = payload;
    fragment.sent = &sent;
    commit();
    return Outcome::posted;
  }

  bool empty() const noexcept { return committed_ == 0; }

  /// Whether it can be passed over in polls. It rests only from a round on, or every message would cost a poll of all
  /// the sources.
  bool rests() noexcept { return resting_ = empty() && (resting_ || progress::is_round()); }

  std::size_t deliver(Peer rank, Receiver& receiver) {
    const std::size_t count = committed_;
    for (std::size_t i = 0; i < count; ++i) {
      const Fragment fragment = std::move(queue_.front());
      queue_.pop_front();
      --committed_;
      receiver.arrived(rank, fragment.block.bytes().first(fragment.header_size), fragment.payload);
      if (fragment.sent != nullptr) fragment.sent->completed(true);
    }
    return count;
  }

  /// Whether a thread sleeps in a wait.
  bool has_sleeper = false;

 private:
  struct Fragment {
    Fragment(BlockCache& blocks, std::size_t header_bytes, std::size_t payload_size)
        : block(blocks, header_bytes + payload_size),
          header_size(header_bytes),
          payload(block.bytes().subspan(header_size)) {}

    BlockCache::Block block;
    std::size_t header_size;
    Bytes payload;
    Completion* sent = nullptr;
  };

  /// Keeps what is packed in the cache until it is unpacked.
  static constexpr std::size_t queue_limit = 64_KiB;
  static constexpr std::size_t piece_size = 32_KiB - max_header_size;

  Fragment& add(std::size_t header_size, std::size_t payload_size) {
    if (queue_.size() > committed_) queue_.pop_back();  // room that has lapsed
    return queue_.emplace_back(blocks_, header_size, payload_size);
  }

  BlockCache blocks_;
  std::size_t committed_ = 0;  // all but a last one that is only reserved
  std::deque<Fragment> queue_;
  bool resting_ = true;
};

class SelfTransport final : public Transport {
 public:
  SelfTransport(const Settings& settings, const Job& job)
      : rank_(job.rank()),
        loop_({.eager_limit = settings.get(eager_limit),
               .max_payload = 64_MiB,
               .in_place_from = 2_KiB,
               .megabits = 400'000,
               .shared_memory = true}) {}

  std::vector<std::byte> address() const override { return {std::byte{}}; }
  void start(Receiver& receiver) override { receiver_ = &receiver; }
  std::vector<Path*> paths_to(Peer peer) override {
    return peer == rank_ ? std::vector<Path*>{&loop_} : std::vector<Path*>{};
  }
  bool drained() const override { return loop_.empty(); }

  std::size_t poll() override {
    if (loop_.rests()) progress::stand_by(*this);
    return loop_.empty() ? 0 : loop_.deliver(rank_, *receiver_);
  }
  progress::Clock::duration prepare_to_sleep() override {
    loop_.has_sleeper = true;
    return loop_.empty() ? forever : progress::Clock::duration::zero();
  }
  void woke() override { loop_.has_sleeper = false; }

 private:
  Peer rank_;
  Loop loop_;
  Receiver* receiver_ = nullptr;
};

Offer open(const Settings& settings, Job& job) { return std::make_unique<SelfTransport>(settings, job); }

}  // namespace

extern "C" const Plugin weft_plugin{.name = "self",
                                    .summary = "From a rank to itself",
                                    .priority = 100,
                                    .parameters = {eager_limit},
                                    .always_listed = true,
                                    .open = open};

}  // namespace weft::btl::self
