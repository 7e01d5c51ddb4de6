// What a channel makes of an arrival: which of its records the peer has, which are lost, and what it owes in return.
#include <algorithm>
#include <utility>

#include "channel.hpp"

namespace weft::pml::dr {

using Kind = Frame::Kind;

namespace {

/// On a path that reorders, this many later things have to arrive before a record counts as lost.
constexpr std::int32_t reordering_margin = 8;

std::int32_t distance(Sequence from, Sequence to) noexcept { return static_cast<std::int32_t>(to - from); }

}  // namespace

void Record::completed(bool /*succeeded*/) {
  --std::exchange(holder, nullptr)->holds;
  channel.release(*this);
}

// A payload is checked where it lands, and one that fails is overwritten by its next copy. That needs the copies to
// come one after another, or a late one could write to a buffer whose receive has ended.
Bytes Channel::header_to_place(Bytes header, std::size_t payload_size) const noexcept {
  if (rails_.size() > 1 || !rails_.front().path->traits.ordered || given_up_) return {};
  const std::optional<Frame> frame = verify(header, payload_size);
  if (!frame || frame->kind != Kind::record) return {};
  const bool is_loose = (frame->flags & Frame::loose) != 0;
  const bool is_due = is_loose ? intake_.is_new(frame->sequence) : frame->sequence == intake_.next();
  return is_due ? header.subspan(sizeof(Frame)) : Bytes{};
}

/// Checks a fragment and acts on all that is dr's in it. Returns its frame if it brings a record that is new.
std::optional<Frame> Channel::admit(Bytes header, Bytes payload) {
  if (given_up_) return std::nullopt;
  const std::optional<Frame> frame = verify(header, payload.size());
  if (!frame || frame->payload_checksum != crc32c(payload) || frame->kind > Kind::echo ||
      (frame->kind == Kind::part && header.size() < sizeof(Frame) + sizeof(Part))) {
    ++repairs_.damaged;
    return std::nullopt;
  }
  Rail& rail = rails_[frame->rail % rails_.size()];
  last_heard_on_ = &rail;

  if (frame->kind == Kind::ack || frame->kind == Kind::echo) {
    on_acknowledgement({frame->acknowledged, payload, true}, frame->kind == Kind::echo ? &rail : nullptr,
                       frame->sequence);
    return std::nullopt;
  }
  on_acknowledgement({frame->acknowledged, bytes_of(frame->selective), false}, nullptr, 0);
  if (frame->kind == Kind::probe) {
    rail.echo_owed = frame->sequence;
    if (!rail.up) rail.probe_at_once();
    needs_poll(true);
    return std::nullopt;
  }

  const bool is_new = intake_.is_new(frame->sequence);
  repairs_.duplicates += is_new ? 0 : 1;
  const bool sender_waits = (frame->flags & Frame::urgent) != 0;
  debt_.add(payload.size(), sender_waits || frame->sequence != intake_.next() || intake_.has_gap());
  needs_poll(debt_.is_urgent());
  return is_new ? frame : std::nullopt;
}

void Channel::on_acknowledgement(const Acknowledgement& acknowledgement, Rail* echoed, Sequence echoed_serial) {
  const auto& [next, bitmap, is_complete] = acknowledgement;
  if (distance(next, next_out_) < 0) return;
  // A record is lost if it is missing although something that was sent after it on its rail has arrived.
  bool may_show_loss = echoed != nullptr;
  const auto arrived_on = [&](Rail& rail, Sequence serial) {
    if (rail.is_timing(serial)) rail.measure(now());
    if (!rail.newest_arrived || distance(*rail.newest_arrived, serial) > 0) rail.newest_arrived = serial;
    rail.confirmed();
  };
  if (echoed != nullptr) {
    arrived_on(*echoed, echoed_serial);
    if (!echoed->up) set_up(*echoed, true);
  }

  const auto described = static_cast<std::int32_t>(8 * bitmap.size());
  const bool any_selective = std::ranges::any_of(bitmap, [](std::byte bits) { return bits != std::byte{}; });
  for (Record* record : window_) {
    const std::int32_t ahead = distance(next, record->sequence);
    if (ahead >= (any_selective ? described : 0)) break;
    if (record->acknowledged || (ahead >= 0 && (bitmap[ahead / 8] >> ahead % 8 & std::byte{1}) == std::byte{}))
      continue;
    // Which of a record's copies arrived cannot be told.
    if (record->rail != nullptr && !record->resent) arrived_on(*record->rail, record->serial);
    may_show_loss |= ahead >= 0;
    acknowledge(*record);
  }

  for (std::size_t i = 0; may_show_loss && i < window_.size(); ++i) {
    Record& record = *window_[i];
    if (!is_complete && distance(next, record.sequence) >= described) break;
    const Rail* rail = record.rail;
    if (rail == nullptr || record.queued || !rail->newest_arrived) continue;
    const std::int32_t margin = rail->path->traits.ordered || rail == echoed ? 0 : reordering_margin;
    if (distance(record.serial, *rail->newest_arrived) > margin) resend(record);
  }
  for (Rail& rail : rails_) rail.newest_arrived.reset();

  while (!window_.empty() && window_.front()->acknowledged) retire_oldest();
}

void Channel::acknowledge(Record& record) {
  record.acknowledged = true;
  unassign(record);
  if (std::exchange(record.queued, false)) queue_.erase(queue_.iterator_to(record));
}

void Channel::resend(Record& record) {
  ++repairs_.resent;
  record.resent = true;
  unassign(record);
  if (!std::exchange(record.queued, true)) queue_.push_back(record);
  needs_poll(true);
}

void Channel::unassign(Record& record) noexcept {
  if (record.rail != nullptr) --record.rail->carrying;
  record.rail = nullptr;
  record.sent = 0;
}

void Channel::retire_oldest() {
  Record& record = *window_.front();
  window_.pop_front();
  window_size_ -= record.payload.size();
  record.in_window = false;
  ++held_;
  release(record);
}

/// Lets go of a record once neither the peer nor a transport can need it.
void Channel::release(Record& record) {
  if (record.in_window || record.holder != nullptr) return;
  if (record.on_loan) loans_.erase(loans_.iterator_to(record));
  btl::Completion* user = record.user;
  const bool succeeded = record.acknowledged;
  stores_.records.recycle(record);
  --held_;
  if (user != nullptr) user->completed(succeeded);
}

}  // namespace weft::pml::dr
