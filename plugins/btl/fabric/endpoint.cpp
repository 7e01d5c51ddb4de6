#include <algorithm>
#include <cstring>

#include <weft/fabric/endpoint.hpp>

namespace weft::btl::fabric {
namespace {

constexpr std::size_t packets_per_slab = 16;
constexpr std::size_t most_packets_per_link = 32;
/// Beyond this many in all, each link gets just one: peers that do not listen cannot starve the others.
constexpr std::size_t most_packets = 512;
/// The libraries accept a connection only when polled. A rank that computes must not look dead to one that dials it.
constexpr progress::Clock::duration idle_poll_interval = std::chrono::milliseconds(100);

std::byte* write_fragment_head(std::byte* to, std::size_t header_size, std::size_t payload_size) noexcept {
  store(to, FragmentHead{static_cast<std::uint32_t>(header_size), static_cast<std::uint32_t>(payload_size)});
  return to + sizeof(FragmentHead);
}

}  // namespace

Room Link::reserve(std::size_t header_size, std::size_t payload_size) {
  if (down_) return {Outcome::failed};
  payload_size = std::min(payload_size, endpoint_.packet_size_ - packet_overhead);
  const std::size_t needed = sizeof(FragmentHead) + header_size + payload_size;
  const bool fits =
      !queue_.empty() && queue_.back().in_place.empty() && queue_.back().size + needed <= endpoint_.packet_size_;
  reserved_ = fits ? &queue_.back() : open_packet();
  if (reserved_ == nullptr) return {Outcome::retry};
  reserved_end_ = reserved_->size + needed;
  std::byte* header = write_fragment_head(reserved_->data + reserved_->size, header_size, payload_size);
  return {Outcome::done, header, {header + header_size, payload_size}};
}

void Link::commit() {
  const std::size_t added = reserved_end_ - std::exchange(reserved_->size, reserved_end_);
  if (reserved_->link == nullptr) enqueue(*reserved_);
  dispatch(reserved_end_ + added <= endpoint_.packet_size_);
}

Outcome Link::send(Bytes header, Bytes payload, Completion& sent) {
  if (down_) return Outcome::failed;
  Packet* packet = open_packet();
  if (packet == nullptr) return Outcome::retry;
  std::memcpy(write_fragment_head(packet->data + packet->size, header.size(), payload.size()), header.data(),
              header.size());
  packet->size += sizeof(FragmentHead) + header.size();
  packet->in_place = payload;
  enqueue(*packet);
  dispatch(false);
  if (packet->link == nullptr || payload.empty()) return down_ ? Outcome::failed : Outcome::done;
  packet->sent = &sent;
  return Outcome::posted;
}

void Link::reset() {
  drop_queue();
  disconnect();
  down_ = false;
  unreported_.reset();
  ++epoch_;
}

void Link::heard(std::uint32_t epoch) {
  const bool dialled_again = epoch > epoch_;
  if (dialled_again) {
    epoch_ = epoch;
    disconnect();
  }
  if (dialled_again || !unreported_) down_ = false;
  heard_since_post_ = true;
}

void Link::fail(std::string reason) {
  if (std::exchange(down_, true)) return;
  unreported_ = std::move(reason);
  endpoint_.failures_.push_back(this);
  drop_queue();
}

void Link::finish(Packet& packet, bool succeeded) {
  if (packet.sent != nullptr) endpoint_.signal(*packet.sent, succeeded);
  packet.link = nullptr;
  packet.in_place = {};
  packet.sent = nullptr;
  endpoint_.spare_.push_front(packet);
  --outstanding_;
  --endpoint_.outstanding_;
}

/// The packet stays spare until it is enqueued, so room that lapses needs no undoing.
Packet* Link::open_packet() {
  if (outstanding_ >= (endpoint_.outstanding_ < most_packets ? most_packets_per_link : 1)) {
    endpoint_.expect_retry();
    return nullptr;
  }
  if (endpoint_.spare_.empty()) endpoint_.add_packets();
  Packet& packet = endpoint_.spare_.front();
  store(packet.data, PacketHead{endpoint_.head_.token, endpoint_.head_.from, epoch_});
  packet.size = sizeof(PacketHead);
  return &packet;
}

void Link::enqueue(Packet& packet) {
  endpoint_.spare_.erase(endpoint_.spare_.iterator_to(packet));
  packet.link = this;
  queue_.push_back(packet);
  ++outstanding_;
  ++endpoint_.outstanding_;
}

/// Within a burst, a packet waits for company as long as another fragment like the last would fit.
void Link::dispatch(bool another_would_fit) {
  if (!endpoint_.polling_) {
    const bool first_of_burst = std::exchange(last_burst_, endpoint_.burst_) != endpoint_.burst_;
    // A lone answer as good as always leaves at once, and the helper's fast timer would cost it a tenth of its speed.
    const auto limit = first_of_burst && answering() ? progress::soon : progress::prompt;
    if (first_of_burst || !another_would_fit || &queue_.front() != &queue_.back()) {
      post_queue();
    } else {
      progress::hold();
    }
    if (outstanding_ > 0) progress::poll_within(queue_.empty() ? limit : progress::prompt);
  }
  if (!queue_.empty() && !std::exchange(listed_, true)) endpoint_.queued_.push_back(*this);
}

std::size_t Link::post_queue() {
  std::size_t count = 0;
  for (; !queue_.empty(); ++count) {
    Packet& packet = queue_.front();
    queue_.pop_front();
    const Outcome outcome = post(packet);
    if (outcome == Outcome::retry) {
      queue_.push_front(packet);
      break;
    }
    heard_since_post_ = false;
    if (outcome != Outcome::posted) finish(packet, outcome == Outcome::done);
  }
  return count;
}

void Link::drop_queue() {
  queue_.clear_and_dispose([this](Packet* packet) { finish(*packet, false); });
}

Errand::Errand(Endpoint& endpoint) noexcept : endpoint_(endpoint) {
  ++endpoint_.errands_;
  progress::poll_within();
}

Errand::~Errand() { --endpoint_.errands_; }

void Endpoint::start(Receiver& receiver) {
  receiver_ = &receiver;
  head_.from = job_.rank();
  std::copy_n(job_.secret().begin(), head_.token.size(), head_.token.begin());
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
  if (packet.size() < sizeof(PacketHead)) return nullptr;
  const auto head = load<PacketHead>(packet.data());
  if (head.token != head_.token || head.from < 0 || head.from >= std::ssize(links_)) return nullptr;
  packet = packet.subspan(sizeof head);
  Link* link = link_to(head.from);
  if (link != nullptr) link->heard(head.epoch);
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
  if (link == nullptr && peer != head_.from) {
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
