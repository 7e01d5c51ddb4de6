#include <algorithm>
#include <array>

#include <weft/core/copy.hpp>
#include <weft/framework/error.hpp>

#include "channel.hpp"

namespace weft::pml::dr {

using btl::Outcome;
using Kind = Frame::Kind;

namespace {

/// Copied records stay small enough for every transport to take whole as a rule.
constexpr std::size_t copied_record_size = 16_KiB;
constexpr std::size_t max_rails = 255;
/// On a path that reorders, this many later things have to arrive before a record counts as lost.
constexpr std::int32_t reordering_margin = 8;

std::int32_t distance(Sequence from, Sequence to) noexcept { return static_cast<std::int32_t>(to - from); }

}  // namespace

void Record::completed(bool /*succeeded*/) {
  --std::exchange(holder, nullptr)->holds;
  channel.release(*this);
}

Channel::Channel(Stores& stores, const std::vector<std::vector<btl::Path*>>& paths, Clock::duration timeout,
                 Sequence first)
    : stores_(stores), timeout_(timeout), next_out_(first), intake_(first) {
  for (std::size_t level = 0; level < paths.size(); ++level) {
    for (btl::Path* path : paths[level]) {
      if (rails_.size() < max_rails) rails_.emplace_back(*path, level);
    }
  }
  const btl::Traits& best = rails_.front().path->traits;
  traits_ = {.eager_limit = best.eager_limit,
             .max_payload =
                 best.in_place_from == btl::never ? copied_record_size : std::min(best.max_payload, max_record_size),
             .in_place_from = std::min(best.in_place_from, copied_record_size),
             .ordered = false};
}

Channel::~Channel() {
  for (Record* record : window_) stores_.records.recycle(*record);
}

btl::Room Channel::reserve(Traffic /*traffic*/, std::size_t header_size, std::size_t payload_size) {
  if (!has_room()) return {Outcome::retry};
  reserved_ = BlockCache::Block(stores_.blocks, header_size + std::min(payload_size, copied_record_size));
  return {Outcome::done, reserved_.bytes().data(), reserved_.bytes().subspan(header_size)};
}

void Channel::commit(Traffic traffic, const btl::Room& room) {
  enqueue(traffic, std::move(reserved_), room.payload.data() - room.header, room.payload, nullptr);
}

// Bulk data stays in the user's buffer until it is acknowledged. An eager send must not wait for that, so it is copied.
Outcome Channel::send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) {
  if (!has_room()) return Outcome::retry;
  const bool copies = traffic == Traffic::ordered;
  BlockCache::Block storage(stores_.blocks, header.size() + (copies ? payload.size() : 0));
  copy_bytes(storage.bytes().data(), header.data(), header.size());
  if (copies) {
    copy_bytes(storage.bytes().data() + header.size(), payload.data(), payload.size());
    payload = storage.bytes().subspan(header.size());
  }
  enqueue(traffic, std::move(storage), header.size(), payload, copies ? nullptr : &sent);
  return copies ? Outcome::done : Outcome::posted;
}

std::string Channel::route() const {
  std::string names;
  for (std::size_t i = 0; i < rails_.size(); ++i) {
    names += i == 0 ? "" : rails_[i].level == rails_[i - 1].level ? " + " : ", else ";
    names += rails_[i].path->name();
  }
  return names;
}

void Channel::failed(btl::Path& path, std::string_view reason) {
  const auto rail = std::ranges::find(rails_, &path, &Rail::path);
  if (rail != rails_.end() && !given_up_) set_up(*rail, false, reason);
}

std::size_t Channel::poll(Time now) {
  deadline_ = Time::max();
  if (given_up_) return 0;
  const std::size_t events = transmit_queue();
  for (Rail& rail : rails_) tend(rail, now);

  if (ack_is_urgent_ || unacknowledged_records_ > 0) {
    if (!ack_at_) ack_at_ = now + ack_delay;
    if (ack_is_urgent_ || now >= *ack_at_)
      signal(last_heard_on_ != nullptr ? *last_heard_on_ : rails_.front(), Kind::ack, 0);
    if (ack_at_) deadline_ = std::min(deadline_, std::max(*ack_at_, now + ack_delay));
  }

  if (std::ranges::any_of(rails_, &Rail::up)) {
    all_down_since_.reset();
  } else if (!all_down_since_) {
    all_down_since_ = now;
  } else if (now - *all_down_since_ >= timeout_) {
    give_up();
    return events + 1;
  }
  return events;
}

bool Channel::has_room() const noexcept {
  return queue_.empty() && window_.size() < window_records && window_size_ < window_bytes && !given_up_;
}

void Channel::enqueue(Traffic traffic, BlockCache::Block storage, std::size_t header_size, Bytes payload,
                      btl::Completion* user) {
  Record& record = stores_.records.make(*this);
  record.header = storage.bytes().first(header_size);
  record.storage = std::move(storage);
  record.payload = payload;
  record.user = user;
  record.sequence = next_out_++;
  record.content_checksum = checksum_of_content(record.header, payload);
  record.flags = (traffic == Traffic::loose ? Frame::loose : 0) | (user != nullptr ? Frame::urgent : 0);
  window_.push_back(&record);
  window_size_ += payload.size();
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
  Frame frame{.sequence = record.sequence, .kind = Kind::record, .flags = record.flags};
  frame.header_size = static_cast<std::uint8_t>(sizeof frame + record.header.size());
  const Bytes rest = record.payload.subspan(record.sent);
  std::size_t taken = rest.size();

  const bool suits_send = rest.size() >= path.traits.in_place_from && rest.size() <= path.traits.max_payload;
  if (suits_send && record.sent == 0 && record.holder == nullptr) {
    std::array<std::byte, btl::max_header_size> header;
    copy_bytes(header.data() + sizeof frame, record.header.data(), record.header.size());
    seal(header.data(), frame, rail, record.content_checksum);
    const Outcome outcome = path.send({header.data(), frame.header_size}, rest, record);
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
    const WritableBytes inner{room.header + sizeof frame, frame.header_size - sizeof frame};
    copy_bytes(inner.data(), record.header.data(), record.header.size());
    copy_bytes(room.payload.data(), rest.data(), taken);
    std::uint32_t content_checksum = record.content_checksum;
    if (frame.kind == Kind::part) {
      store(inner.data() + record.header.size(),
            Part{static_cast<std::uint32_t>(record.sent), static_cast<std::uint32_t>(record.payload.size())});
      content_checksum = checksum_of_content(inner, rest.first(taken));
    }
    seal(room.header, frame, rail, content_checksum);
    path.commit();
  }

  if (record.rail == nullptr) ++rail.carrying;
  record.rail = &rail;
  record.serial = ++rail.serial;
  record.sent += taken;
  if (record.user != nullptr && !record.resent && !rail.is_timing()) rail.time(record.serial, now());
  if (!intake_.has_gap() && &rail == last_heard_on_) acknowledgement_sent();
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
  seal(room.header, {.sequence = serial, .kind = kind, .header_size = sizeof(Frame)}, rail,
       checksum_of_content({}, payload));
  rail.path->commit();
  if (kind != Kind::probe) acknowledgement_sent();
  return true;
}

void Channel::seal(std::byte* header, Frame frame, const Rail& rail, std::uint32_t content_checksum) {
  frame.acknowledged = intake_.next();
  frame.selective = intake_.selective();
  frame.rail = static_cast<std::uint8_t>(&rail - rails_.data());
  frame.checksum = checksum_of(frame, content_checksum);
  store(header, frame);
}

bool Channel::accepted(Rail& rail, Outcome outcome) {
  if (outcome == Outcome::failed && !std::exchange(rail.broken, true)) needs_poll(true);
  return btl::is_accepted(outcome);
}

/// Checks a fragment and acts on all that is dr's in it. Returns its frame if it brings a record that is new.
std::optional<Frame> Channel::admit(Bytes header, Bytes payload) {
  if (given_up_) return std::nullopt;
  const std::optional<Frame> frame = verify(header, payload);
  if (!frame || frame->kind > Kind::echo ||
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
  ++unacknowledged_records_;
  unacknowledged_bytes_ += payload.size();
  ack_is_urgent_ |= (frame->flags & Frame::urgent) != 0 || frame->sequence != intake_.next() || intake_.has_gap() ||
                    unacknowledged_records_ >= window_records / 4 || unacknowledged_bytes_ >= window_bytes / 4;
  needs_poll(ack_is_urgent_);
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

void Channel::acknowledgement_sent() noexcept {
  unacknowledged_records_ = unacknowledged_bytes_ = 0;
  ack_is_urgent_ = false;
  ack_at_.reset();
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
  btl::Completion* user = record.user;
  const bool succeeded = record.acknowledged;
  stores_.records.recycle(record);
  --held_;
  if (user != nullptr) user->completed(succeeded);
}

void Channel::tend(Rail& rail, Time now) {
  if (rail.echo_owed && signal(rail, Kind::echo, *rail.echo_owed)) rail.echo_owed.reset();
  if (rail.broken && rail.up) set_up(rail, false, "its connection broke");

  // Once one rail is down, those that were never tried are, since it may be the peer that has gone.
  const bool in_doubt = !rail.proven && !std::ranges::all_of(rails_, &Rail::up);
  const bool in_use = rail.carrying > 0 || rail.holds > 0 || (is_active(rail) && (in_doubt || !queue_.empty()));
  if (rail.up && !in_use) return rail.rest();
  if (now >= rail.probe_time(now)) {
    if (rail.is_unresponsive(now)) {
      set_up(rail, false, "it does not answer");
      rail.reset();
    }
    // The peer may have dialled since the path failed, so only the path's own word leads to a reset.
    rail.broken = false;
    if (!signal(rail, Kind::probe, ++rail.serial) && std::exchange(rail.broken, false)) rail.path->reset();
    rail.time(rail.serial, now);
    rail.probed(now);
  }
  deadline_ = std::min(deadline_, rail.probe_time(now));
}

void Channel::set_up(Rail& rail, bool up, std::string_view trouble) {
  if (std::exchange(rail.up, up) == up) return;
  rail.trouble = trouble;
  const auto best = std::ranges::find_if(rails_, &Rail::up);
  level_ = best != rails_.end() ? best->level : 0;
  if (!up) {
    repairs_.rails_lost += rail.proven ? 1 : 0;
    rail.probe_at_once();
    for (Record* record : window_) {
      if (record->rail == &rail) resend(*record);
    }
  }
  rail_changed(rail);
  needs_poll(true);
}

void Channel::give_up() {
  given_up_ = true;
  deadline_ = Time::max();
  std::string tried;
  for (const Rail& rail : rails_)
    tried += fmt::format("{}{} ({})", tried.empty() ? "" : ", ", rail.path->name(), rail.trouble);
  gave_up(tried);
  queue_.clear();
  for (const Rail& rail : rails_) rail.path->reset();
  while (!window_.empty()) retire_oldest();
}

}  // namespace weft::pml::dr
