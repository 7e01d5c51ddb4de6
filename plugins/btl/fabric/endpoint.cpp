#include <utility>

#include <weft/fabric/endpoint.hpp>

namespace weft::btl::fabric {
namespace {

constexpr std::size_t packets_per_slab = 16;
/// The libraries accept a connection only when polled. A rank that computes must not look dead to one that dials it.
constexpr progress::Clock::duration idle_poll_interval = std::chrono::milliseconds(100);

}  // namespace

Errand::Errand(Endpoint& endpoint) noexcept : endpoint_(endpoint) {
  ++endpoint_.errands_;
  progress::poll_within();
}

Errand::~Errand() { --endpoint_.errands_; }

void Endpoint::start(Receiver& receiver) {
  receiver_ = &receiver;
  token_ = load<Signature>(job_.secret().data());
  signature_ = token_ ^ static_cast<Signature>(job_.rank());
  links_.resize(static_cast<std::size_t>(job_.size()));
  progress::poll_within(idle_poll_interval);
}

std::vector<Path*> Endpoint::paths_to(Peer peer) {
  if (Link* link = link_to(peer)) return {link};
  return {};
}

std::size_t Endpoint::poll() {
  polling_ = true;
  std::size_t events = advance();
  if (has_reports()) events += report();
  polling_ = false;
  events += post_queues();
  progress::poll_within(outstanding_ + errands_ > 0 ? progress::prompt : idle_poll_interval);
  return events;
}

void Endpoint::flush() {
  if (!polling_) post_queues();
}

progress::Clock::duration Endpoint::prepare_to_sleep() {
  if (has_reports() || !arm()) return {};
  // Neither library promises a wake-up when it has room to send again.
  return descriptor() < 0 || outstanding_ > 0 || std::exchange(refused_, false) ? unwakeable : forever;
}

Link* Endpoint::admit(Bytes& packet) {
  if (packet.size() < sizeof(Signature)) return nullptr;
  const Signature signature = load<Signature>(packet.data()) ^ token_;
  const Signature from = signature & ~has_epoch;
  const std::size_t head_size = sizeof signature + (from != signature ? sizeof(Epoch) : 0);
  if (from >= links_.size() || packet.size() < head_size) return nullptr;
  const Epoch epoch = from != signature ? load<Epoch>(&packet[sizeof signature]) : 0;
  packet = packet.subspan(head_size);
  Link* link = link_to(static_cast<Peer>(from));
  if (link != nullptr) link->heard(epoch);
  return link;
}

void Endpoint::deliver(Bytes packet) {
  Link* link = admit(packet);
  if (link == nullptr) return;
  while (!packet.empty()) {
    const std::optional<Fragment> fragment = take_header(packet);
    if (!fragment || fragment->payload_size > packet.size()) {
      link->fail("a damaged packet arrived");
      return;
    }
    receiver_->arrived(link->peer, fragment->header, packet.first(fragment->payload_size));
    packet = packet.subspan(fragment->payload_size);
  }
}

Link* Endpoint::link_to(Peer peer) {
  std::unique_ptr<Link>& link = links_[static_cast<std::size_t>(peer)];
  if (link == nullptr && peer != job_.rank()) {
    const std::vector<std::byte> address = job_.address_of(peer);
    if (!address.empty()) link = make_link(peer, address);
  }
  return link.get();
}

WritableBytes Endpoint::allocate(std::size_t size) {
  return {buffers_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get(), size};
}

void Endpoint::drop_links() noexcept {
  queued_.clear();
  links_.clear();
}

void Endpoint::add_packets() {
  const WritableBytes slab = allocate(packets_per_slab * packet_size_);
  void* registration = register_packets(slab);
  for (std::size_t at = 0; at < slab.size(); at += packet_size_) {
    spare_.push_back(packets_.emplace_back(&slab[at], registration));
  }
}

std::size_t Endpoint::post_queues() {
  ++burst_;
  std::size_t count = 0;
  for (auto link = queued_.begin(); link != queued_.end();) {
    count += link->post_queue();
    link->listed_ = !link->queue_.empty();
    link = link->listed_ ? std::next(link) : queued_.erase(link);
  }
  return count;
}

/// The receiver may send or reset from here, and so add to either list.
std::size_t Endpoint::report() {
  std::size_t count = 0;
  for (; !failures_.empty(); ++count) {
    Link& link = *failures_.back();
    failures_.pop_back();
    if (const std::optional<std::string> reason = std::exchange(link.unreported_, std::nullopt)) {
      if (link.down_) link.disconnect();
      receiver_->failed(link.peer, link, *reason);
    }
  }
  for (; !signals_.empty(); ++count) {
    const auto [completion, succeeded] = signals_.front();
    signals_.pop_front();
    completion->completed(succeeded);
  }
  return count;
}

}  // namespace weft::btl::fabric
