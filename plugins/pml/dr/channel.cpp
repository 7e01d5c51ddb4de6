// A channel's life: its timers, and which of its rails are up.
#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "channel.hpp"

namespace weft::pml::dr {

using Kind = Frame::Kind;

Channel::Channel(Stores& stores, const std::vector<std::vector<btl::Path*>>& paths, Clock::duration timeout,
                 Sequence first)
    : stores_(stores), timeout_(timeout), next_out_(first), intake_(first) {
  constexpr std::size_t max_rails = 255;  // a Frame has one byte for the number
  for (std::size_t level = 0; level < paths.size(); ++level) {
    for (btl::Path* path : paths[level]) {
      if (rails_.size() < max_rails) rails_.emplace_back(*path, level);
    }
  }
  // The unordered paths are the fabrics, whose libraries may keep a payload until the peer has polled.
  takes_loans_ = std::ranges::all_of(rails_, [](const Rail& rail) { return rail.path->traits.ordered; });
  const btl::Traits& best = rails_.front().path->traits;
  traits_ = {.eager_limit = best.eager_limit,
             .max_payload =
                 best.in_place_from == btl::never ? copied_record_size : std::min(best.max_payload, bulk_record_size),
             .in_place_from = std::min(best.in_place_from, copied_record_size),
             .ordered = false};
}

Channel::~Channel() {
  for (Record* record : window_) stores_.records.recycle(*record);
}

std::string Channel::route() const {
  std::string names;
  for (std::size_t i = 0; i < rails_.size(); ++i) {
    names += i == 0 ? "" : rails_[i].level == rails_[i - 1].level ? " + " : ", else ";
    names += rails_[i].path->name();
  }
  return names;
}

void Channel::hang_up() {
  for (const Rail& rail : rails_) rail.path->reset();
}

void Channel::failed(btl::Path& path, std::string_view reason) {
  const auto rail = std::ranges::find(rails_, &path, &Rail::path);
  if (rail != rails_.end() && !given_up_) set_up(*rail, false, reason);
}

std::size_t Channel::poll(Time now) {
  deadline_ = Time::max();
  if (given_up_) return 0;
  std::size_t events = transmit_queue();
  events += end_loans();
  for (Rail& rail : rails_) tend(rail, now);

  if (debt_.is_due(now)) signal(*last_heard_on_, Kind::ack, 0);
  deadline_ = std::min(deadline_, debt_.next_look(now));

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
  hang_up();
  while (!window_.empty()) retire_oldest();
}

}  // namespace weft::pml::dr
