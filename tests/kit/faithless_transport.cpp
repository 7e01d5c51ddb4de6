// tcp with one flaw, for showing that `weft check` finds it.
#include <csignal>
#include <cstdlib>
#include <optional>
#include <utility>

#include <unistd.h>

#include <weft/btl/plugin.hpp>

namespace weft::btl {
namespace {

enum class Flaw : std::uint8_t { lose, corrupt, duplicate, reorder, oversleep, fidget, boast, crash, hang, exit };

constexpr ChoiceParameter flaw{
    .name = "btl_faithless_flaw",
    .default_value = "lose",
    .choices = {"lose", "corrupt", "duplicate", "reorder", "oversleep", "fidget", "boast", "crash", "hang", "exit"},
    .help = "What to do wrong."};

class Faithless final : public Transport, Receiver {
 public:
  Faithless(std::unique_ptr<Transport> inner, Flaw chosen) : inner_(std::move(inner)), flaw_(chosen) {}

  std::vector<std::byte> address() const override { return inner_->address(); }
  std::vector<Path*> paths_to(Peer peer) override { return inner_->paths_to(peer); }
  bool drained() const override { return flaw_ == Flaw::boast || inner_->drained(); }
  void flush() override { inner_->flush(); }
  int descriptor() const override { return flaw_ == Flaw::oversleep ? -1 : inner_->descriptor(); }
  void woke() override { inner_->woke(); }

  progress::Clock::duration prepare_to_sleep() override {
    const progress::Clock::duration limit = inner_->prepare_to_sleep();
    return flaw_ == Flaw::fidget ? progress::Clock::duration::zero() : limit;
  }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    inner_->start(*this);
  }

  std::size_t poll() override {
    const std::size_t events = inner_->poll();
    if (const auto fragment = std::exchange(delayed_, std::nullopt)) pass_on(*fragment);
    return events;
  }

 private:
  struct Fragment {
    Peer from;
    std::vector<std::byte> header, payload;
  };

  void arrived(Peer from, Bytes header, Bytes payload) override {
    Fragment fragment{from, {header.begin(), header.end()}, {payload.begin(), payload.end()}};
    if (flaw_ == Flaw::crash) raise(SIGABRT);
    if (flaw_ == Flaw::hang) pause();
    if (flaw_ == Flaw::exit) std::_Exit(0);
    if (flaw_ == Flaw::lose && ++arrivals_ == 100) return;
    if (flaw_ == Flaw::duplicate && ++arrivals_ == 100) pass_on(fragment);
    if (flaw_ == Flaw::corrupt && payload.size() == 4097) fragment.payload.back() ^= std::byte{1};
    if (flaw_ == Flaw::reorder && !delayed_) {
      delayed_ = std::move(fragment);
    } else {
      pass_on(fragment);
    }
  }

  std::byte* destination(Peer, Bytes, std::size_t) override { return nullptr; }
  void failed(Peer peer, Path& path, std::string_view reason) override { receiver_->failed(peer, path, reason); }
  void pass_on(const Fragment& fragment) { receiver_->arrived(fragment.from, fragment.header, fragment.payload); }

  std::unique_ptr<Transport> inner_;
  Flaw flaw_;
  Receiver* receiver_ = nullptr;
  std::optional<Fragment> delayed_;
  int arrivals_ = 0;
};

Offer open(const Settings& settings, Job& job) {
  return std::make_unique<Faithless>(open_transport("tcp", settings, job).product, settings.get_as<Flaw>(flaw));
}

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "faithless", .summary = "tcp with a flaw", .parameters = {flaw}, .open = open};

}  // namespace weft::btl
