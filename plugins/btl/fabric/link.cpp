#include <algorithm>
#include <cstring>
#include <utility>

#include <weft/fabric/endpoint.hpp>
#include <weft/fabric/link.hpp>

namespace weft::btl::fabric {
namespace {

constexpr std::size_t most_packets_per_link = 32;
/// Beyond this many in all, each link gets just one: peers that do not listen cannot starve the others.
constexpr std::size_t most_packets = 512;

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

void Link::heard(Epoch epoch) {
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
  store(packet.data, endpoint_.signature_ ^ (epoch_ != 0 ? has_epoch : 0));
  store(packet.data + sizeof(Signature), epoch_);
  packet.size = sizeof(Signature) + (epoch_ != 0 ? sizeof epoch_ : 0);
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

}  // namespace weft::btl::fabric
