// How a channel makes records of the engine's fragments, and puts them and its own signals on the rails.
#include <algorithm>
#include <utility>

#include <weft/core/copy.hpp>
#include <weft/datatype/convertor.hpp>

#include "channel.hpp"

namespace weft::pml::dr {

using btl::Outcome;
using Kind = Frame::Kind;

btl::Room Channel::reserve(Traffic /*traffic*/, std::size_t header_size, std::size_t payload_size) {
  if (!has_room()) return {Outcome::retry};
  reserved_ = BlockCache::Block(stores_.blocks, header_size + std::min(payload_size, copied_record_size));
  return {Outcome::done, reserved_.bytes().data(), reserved_.bytes().subspan(header_size)};
}

void Channel::commit(Traffic traffic, const btl::Room& room) {
  launch(make_record(traffic, std::move(reserved_), room.payload.data() - room.header, room.payload));
}

// Bulk data stays in the user's buffer until it is acknowledged. An eager send must not wait for that, so its payload
// is copied: by end_loans() once it has left, or else at once.
Outcome Channel::send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) {
  if (!has_room()) return Outcome::retry;
  Record& record = make_record(traffic, {stores_.blocks, header.size()}, header.size(), payload);
  copy_bytes(record.storage.bytes().data(), header.data(), header.size());
  if (traffic == Traffic::ordered && !takes_loans_) {
    keep_copy(record);
    launch(record);
    return Outcome::done;
  }
  record.user = &sent;
  if (traffic == Traffic::ordered) {
    record.on_loan = true;
    loans_.push_front(record);
  } else {
    record.flags |= Frame::urgent;
  }
  launch(record);
  return Outcome::posted;
}

void Channel::keep_copy(Record& record) {
  record.copy = BlockCache::Block(stores_.blocks, record.payload.size());
  copy_bytes(record.copy.bytes().data(), record.payload.data(), record.payload.size());
  record.payload = record.copy.bytes();
}

/// Copies eager payloads while they are in flight, and gives their buffers back. A poll copies only the newest few,
/// since the others may yet be acknowledged and need no copy. With no room it copies all, as nothing else moves.
std::size_t Channel::end_loans() {
  std::size_t ended = 0;
  for (std::size_t copied = 0; !loans_.empty() && (copied < bulk_record_size || !has_room()); ++ended) {
    const auto loan = std::ranges::find(loans_, nullptr, &Record::holder);
    if (loan == loans_.end()) break;
    Record& record = *loan;
    loans_.erase(loan);
    record.on_loan = false;
    keep_copy(record);
    copied += record.payload.size();
    std::exchange(record.user, nullptr)->completed(true);
  }
  return ended;
}

bool Channel::has_room() const noexcept {
  return queue_.empty() && window_.size() < window_records && window_size_ < window_bytes && !given_up_;
}

Record& Channel::make_record(Traffic traffic, BlockCache::Block storage, std::size_t header_size, Bytes payload) {
  Record& record = stores_.records.make(*this);
  record.header = storage.bytes().first(header_size);
  record.storage = std::move(storage);
  record.payload = payload;
  record.flags = traffic == Traffic::loose ? Frame::loose : 0;
  return record;
}

void Channel::launch(Record& record) {
  record.sequence = next_out_++;
  record.payload_checksum = crc32c(record.payload);
  window_.push_back(&record);
  window_size_ += record.payload.size();
  record.queued = !transmit(record);
  if (record.queued) queue_.push_back(record);
  needs_poll(record.queued);
}

std::size_t Channel::transmit_queue() {
  std::size_t sent = 0;
  for (; !queue_.empty() && transmit(queue_.front()); ++sent) {
    queue_.front().queued = false;
    queue_.pop_front();
  }
  return sent;
}

/// The rails take turns, and one that is full loses its turn, so a faster one carries more.
bool Channel::transmit(Record& record) {
  for (std::size_t tried = 0; tried < rails_.size() && record.rail == nullptr; ++tried) {
    Rail& rail = rails_[turn_ = (turn_ + 1) % rails_.size()];
    if (is_active(rail) && transmit_on(rail, record)) return true;
  }
  while (record.rail != nullptr) {
    const std::size_t sent = record.sent;
    if (transmit_on(*record.rail, record)) return true;
    if (record.sent == sent) break;
  }
  return false;
}

/// Sends the record or its next part, and returns whether that was the end of it.
bool Channel::transmit_on(Rail& rail, Record& record) {
  btl::Path& path = *rail.path;
  Frame frame{.payload_checksum = record.payload_checksum,
              .sequence = record.sequence,
              .kind = Kind::record,
              .flags = record.flags};
  frame.header_size = static_cast<std::uint8_t>(sizeof frame + record.header.size());
  Header header;
  copy_bytes(&header[sizeof frame], record.header.data(), record.header.size());
  const Bytes rest = record.payload.subspan(record.sent);
  std::size_t taken = rest.size();

  const bool suits_send = rest.size() >= path.traits.in_place_from && rest.size() <= path.traits.max_payload;
  if (suits_send && record.sent == 0 && record.holder == nullptr) {
    const Outcome outcome = path.send(seal(header, frame, rail, taken), rest, record);
    if (!accepted(rail, outcome)) return false;
    if (outcome == Outcome::posted) ++(record.holder = &rail)->holds;
  } else {
    btl::Room room = path.reserve(frame.header_size, rest.size());
    if (room.outcome == Outcome::done && room.payload.size() < record.payload.size()) {
      frame.kind = Kind::part;
      frame.header_size += sizeof(Part);
      room = path.reserve(frame.header_size, rest.size());
    }
    if (!accepted(rail, room.outcome)) return false;
    taken = room.payload.size();
    datatype::copy_run(room.payload.data(), rest.data(), taken,
                       path.traits.shared_memory ? datatype::Sharing::other_core : datatype::Sharing::this_core);
    if (frame.kind == Kind::part) {
      store(&header[frame.header_size - sizeof(Part)],
            Part{static_cast<std::uint32_t>(record.sent), static_cast<std::uint32_t>(record.payload.size())});
      frame.payload_checksum = crc32c(rest.first(taken));
    }
    copy_bytes(room.header, seal(header, frame, rail, taken).data(), frame.header_size);
    path.commit();
  }

  if (record.rail == nullptr) ++rail.carrying;
  record.rail = &rail;
  record.serial = ++rail.serial;
  record.sent += taken;
  if ((record.flags & Frame::urgent) != 0 && !record.resent && !rail.is_timing()) rail.time(record.serial, now());
  if (!intake_.has_gap() && &rail == last_heard_on_) debt_ = {};
  return record.sent == record.payload.size();
}

/// Sends a frame that is not kept: if it is lost, a probe makes up for it.
bool Channel::signal(Rail& rail, Kind kind, Sequence serial) {
  Intake::Bitmap bitmap;
  const Bytes wanted = kind == Kind::probe ? Bytes{} : intake_.describe(bitmap);
  const btl::Room room = rail.path->reserve(sizeof(Frame), wanted.size());
  if (!accepted(rail, room.outcome)) return false;
  const Bytes payload = wanted.first(room.payload.size());
  copy_bytes(room.payload.data(), payload.data(), payload.size());
  const Frame frame{
      .payload_checksum = crc32c(payload), .sequence = serial, .kind = kind, .header_size = sizeof(Frame)};
  Header header;
  copy_bytes(room.header, seal(header, frame, rail, payload.size()).data(), sizeof frame);
  rail.path->commit();
  if (kind != Kind::probe) debt_ = {};
  return true;
}

/// Completes the frame, puts it at the start of a header that has the rest already, and returns the whole.
Bytes Channel::seal(Header& header, Frame frame, const Rail& rail, std::size_t payload_size) const noexcept {
  frame.acknowledged = intake_.next();
  frame.selective = intake_.selective();
  frame.rail = static_cast<std::uint8_t>(&rail - rails_.data());
  store(header.data(), frame);
  const Bytes sealed{header.data(), frame.header_size};
  store(header.data(), checksum_of(sealed, payload_size));
  return sealed;
}

bool Channel::accepted(Rail& rail, Outcome outcome) {
  if (outcome == Outcome::failed && !std::exchange(rail.broken, true)) needs_poll(true);
  return btl::is_accepted(outcome);
}

}  // namespace weft::pml::dr
