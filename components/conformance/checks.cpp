#include <algorithm>
#include <array>

#include <weft/conformance/rig.hpp>
#include <weft/progress/lock.hpp>
#include <weft/progress/progress.hpp>

namespace weft::conformance {
namespace {

using btl::Outcome;
using btl::Peer;

constexpr std::array starts{Start::copy, Start::in_place};

/// Sizes on both sides of each power of two, and of each limit that the path declares.
std::vector<std::size_t> telling_sizes(const btl::Traits& traits) {
  const std::size_t largest = std::min(traits.max_payload, 4_MiB);
  std::vector<std::size_t> sizes{largest - 1, largest};
  for (std::size_t size = 1; size < largest; size *= 2) sizes.insert(sizes.end(), {size - 1, size, size + 1});
  for (const std::size_t limit : {traits.eager_limit, traits.in_place_from}) {
    if (limit > 0 && limit < largest) sizes.insert(sizes.end(), {limit - 1, limit, limit + 1});
  }
  return sizes;
}

Start natural_start(const Link& link, std::size_t payload_size) {
  return payload_size >= link.path.traits.in_place_from ? Start::in_place : Start::copy;
}

/// Mostly small fragments, with large ones among them that the small ones might overtake.
void send_mixture(const Link& link, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t size = index % 16 == 3 ? 60_KiB + index : index * 37 % 1500;
    link.send(natural_start(link, size), 24 + index % 100, size);
  }
}

Link connected(const Link& link) {
  link.send(Start::copy, 24, 8);
  link.rig.settle();
  return link;
}

void require_start(const Link& link, Start start) {
  if (!link.offers(start)) throw Skip{"it declares no in_place_from"};
}

void rails_agree(Rig& rig) {
  const Link first = rig.link();
  const Peer far = first.to.rank();
  require(first.path.traits.max_payload > 0, "max_payload is 0");
  require(!first.path.name().empty(), "a path has no name");
  require(first.from.transport->paths_to(far) == first.from.transport->paths_to(far), "paths_to() changed its answer");
  require(rig.rails(0, far).size() == rig.rails(far, 0).size(), "the two ends list different numbers of rails");
}

void every_rail_delivers(Rig& rig) {
  const Peer far = rig.link().to.rank();
  for (const Link& link : rig.rails(0, far)) connected(link);  // the far end has not asked about rank 0 yet
  for (const Link& link : rig.rails(far, 0)) connected(link);
}

template <Start start>
void intact_at_every_size(Rig& rig) {
  const Link link = rig.link();
  require_start(link, start);
  for (std::size_t size = 1; size <= btl::max_header_size; ++size) link.send(start, size, size % 3 * size);
  for (const std::size_t size : telling_sizes(link.path.traits)) {
    link.send(start, 1 + size % btl::max_header_size, size);
    link.send(start, btl::max_header_size, size);
  }
  rig.settle();
}

void order_is_kept(Rig& rig) {
  const Link link = rig.link();
  if (!link.path.traits.ordered) throw Skip{"it does not declare order"};
  send_mixture(link, 2000);
  rig.settle();
  const auto strayed = std::ranges::mismatch(link.to.owed, link.to.delivered).in1;
  require(strayed == link.to.owed.end(), "fragment {} was overtaken", strayed - link.to.owed.begin());
}

void refusals_leave_no_trace(Rig& rig) {
  const Link link = connected(rig.link());
  for (const Start start : starts) {
    if (!link.offers(start)) continue;
    link.fill(start);
    link.fill(Start::copy);
    link.send(start, 24, 100);
    rig.settle();
  }
}

void room_lapses(Rig& rig) {
  const Link link = connected(rig.link());
  for (std::size_t round = 0; round < 600; ++round) {
    const btl::Room room = link.path.reserve(40, round * 61 % 20_KiB);
    if (room.outcome == Outcome::done) {
      rig.scribble({room.header, 40});
      rig.scribble(room.payload);
    }
    if (round % 3 == 0) link.from.poll();
    if (round % 4 != 0) link.send(Start::copy, 24, round % 64);
  }
  rig.settle();
}

void completions_come_once(Rig& rig) {
  const Link link = rig.link();
  require_start(link, Start::in_place);
  for (std::size_t index = 0; index < 100; ++index) {
    link.send(Start::in_place, 24, link.path.traits.in_place_from + index * 3_KiB);
    if (index % 7 == 0) link.from.flush();
  }
  rig.settle();
}

void arrived_may_send(Rig& rig) {
  const Link forth = rig.link();
  const Link back = rig.reverse(forth);
  std::size_t replies_left = 500;
  const auto reply_on = [&replies_left](const Link& link) {
    link.from.on_arrival = [&replies_left, link](Peer) {
      for (const std::size_t size : {replies_left, replies_left % 8 == 0 ? 40_KiB : 0}) {
        if (replies_left > 0 && link.offer(natural_start(link, size), 24, size) != Outcome::retry) --replies_left;
      }
    };
  };
  reply_on(forth);
  reply_on(back);
  while (replies_left > 0) {
    const std::size_t before = replies_left;
    forth.send(Start::copy, 24, 8);
    rig.settle();
    if (replies_left == before) back.send(Start::copy, 24, --replies_left);  // the way back may have to connect
  }
  rig.settle();
}

void first_sends_may_cross(Rig& rig) {
  std::vector<Link> links;
  for (const auto& [one, other] : {std::pair{0, 1}, std::pair{0, 2}, std::pair{1, 2}}) {
    links.push_back(rig.link(one, other));
    links.push_back(rig.link(other, one));
  }
  for (const Link& link : links) require(link.offer(Start::copy, 24, 8) != Outcome::failed, "a first send failed");
  for (const Link& link : links) send_mixture(link, 40);
  rig.settle();
}

void both_ends_may_be_full(Rig& rig) {
  const Link forth = connected(rig.link(0, 1));
  const Link back = connected(rig.link(1, 0));
  for (const Link& link : {forth, back}) link.fill(natural_start(link, 24_KiB));
  rig.settle();
}

void payloads_keep_to_their_place(Rig& rig) {
  const Link link = rig.link();
  link.to.gives_places = true;
  for (const std::size_t size : telling_sizes(link.path.traits)) link.send(natural_start(link, size), 48, size);
  rig.settle();
  if (link.to.places.empty()) throw Skip{"it never asks for a destination"};
  const auto& asked = link.to.asked_about;
  const bool in_turn = asked == link.to.asked_after && std::ranges::adjacent_find(asked) == asked.end();
  require(in_turn || !link.path.traits.ordered, "destination() was asked out of turn, or twice, on an ordered path");
  for (const auto& place : link.to.places) {
    const bool untouched = std::ranges::count(Bytes(place).last(Rank::guard_size), std::byte{0}) == Rank::guard_size;
    require(untouched, "bytes were written past the end of a destination");
  }
}

/// Runs a get or a put to its end.
void access(const Link& link, const std::function<Outcome(btl::Completion&)>& begin) {
  Operation& operation = link.from.operations.emplace_back(link.from);
  Outcome outcome{};
  link.rig.poll_until("a get or put to be accepted", [&] { return (outcome = begin(operation)) != Outcome::retry; });
  if (outcome == Outcome::failed) throw Skip{"it declines remote access here"};
  operation.posted = outcome == Outcome::posted;
  link.rig.poll_until("a get or put to complete", [&] { return !operation.posted || operation.completions > 0; });
}

enum class Access : std::uint8_t { get, put };

template <Access direction>
void access_moves_the_bytes(Rig& rig) {
  const Link link = connected(rig.link());
  if (link.path.traits.remote_access == btl::RemoteAccess::none) throw Skip{"it declares no remote access"};
  std::vector<std::byte> far(1_MiB + 100);
  const auto exposure = rig.reverse(link).path.expose(far);
  if (!exposure) throw Skip{"it cannot expose memory from the heap"};
  constexpr std::array<std::pair<std::size_t, std::size_t>, 4> ranges{
      {{0, 1}, {3, 4099}, {64_KiB, 64_KiB}, {100, 1_MiB}}};
  for (const auto& range : ranges) {
    std::vector<std::byte> near(range.second);
    rig.scribble(near);
    rig.scribble(far);
    std::vector<std::byte> expected = far;
    if (direction == Access::put) std::ranges::copy(near, &expected[range.first]);
    access(link, [&](btl::Completion& completion) {
      return direction == Access::get ? link.path.get(near, exposure->key, range.first, completion)
                                      : link.path.put(near, exposure->key, range.first, completion);
    });
    require(far == expected && std::equal(near.begin(), near.end(), &far[range.first]),
            "{} bytes at offset {} were not in place on completion", range.second, range.first);
  }
  rig.settle();
}

/// Sends fragments while every rank, the sender too, sleeps whenever it can.
void send_drowsily(const Link& link, std::size_t count, std::size_t size) {
  link.rig.sleep_until(
      "a sleeping rank to be woken", [&] { return count == 0 && link.rig.all_arrived(); }, link.from,
      [&] {
        while (count > 0 && link.offer(natural_start(link, size), 24, size) != Outcome::retry) --count;
      });
}

void sleepers_are_woken(Rig& rig) {
  const Link forth = rig.link();
  const Link back = rig.reverse(forth);
  for (int round = 0; round < 4; ++round) {
    for (const Link& link : {forth, back}) {
      send_drowsily(link, 1, 8);
      send_drowsily(link, round == 1 ? 512 : 3, 24_KiB);  // enough to be refused for lack of room
    }
    for (int count = 0; count < 40; ++count) connected(forth);  // a busy spell may change how a peer is watched
  }
}

void idle_ranks_may_sleep(Rig& rig) {
  connected(rig.link());
  for (Rank& rank : rig.ranks()) {
    rig.poll_until("an idle transport to let the process sleep", [&] {
      const bool restless =
          rank.transport->prepare_to_sleep() == Clock::duration::zero() || readable(rank.transport->descriptor());
      rank.transport->woke();
      return !restless;
    });
  }
}

/// Sends one fragment, and resets a path that is down, as a reliable layer would.
void send_after_reset(const Link& link) {
  link.rig.poll_until("a path to carry fragments after a reset", [&] {
    const Outcome outcome = link.offer(Start::copy, 24, 8);
    if (outcome == Outcome::failed) link.path.reset();
    return outcome == Outcome::done;
  });
}

void reset_paths_dial_again(Rig& rig) {
  const Link forth = connected(rig.link(0, 1));
  const Link back = connected(rig.link(1, 0));
  rig.failures_expected = true;
  const auto drop = [&](std::initializer_list<Link> links) {
    forth.fill(natural_start(forth, 24_KiB));
    for (const Link& link : links) link.path.reset();
    for (Rank& rank : rig.ranks()) {
      rank.forgiven.insert(rank.forgiven.end(), rank.owed.begin(), rank.owed.end());
      rank.owed.clear();
    }
    for (const Link& link : links) require(link.offer(Start::copy, 24, 8) != Outcome::failed, "a reset path is down");
    for (const Link& link : links) send_after_reset(link);
    rig.settle();
    connected(forth);
    connected(back);
  };
  drop({forth});
  drop({back});
  drop({forth, back});
}

void drained_means_delivered(Rig& rig) {
  const Link link = rig.link(0, 1);
  send_mixture(link, 50);
  link.fill(natural_start(link, 24_KiB));
  rig.poll_until("drained() to hold", [&] { return link.from.transport->drained(); });
  rig.poll_until(
      "fragments from a transport that said it was drained", [&] { return rig.all_arrived(); }, &link.to);
  rig.settle();
}

void own_rank_is_like_any(Rig& rig) {
  send_mixture(rig.link(1, 1), 100);
  rig.settle();
}

constexpr auto all_checks = std::to_array<Check>({
    {"both ends agree on the rails", rails_agree},
    {"every rail delivers both ways", every_rail_delivers},
    {"copied fragments arrive once and intact", intact_at_every_size<Start::copy>},
    {"fragments sent in place arrive once and intact", intact_at_every_size<Start::in_place>},
    {"fragments arrive in order", order_is_kept},
    {"a refused send is never delivered", refusals_leave_no_trace},
    {"room that is not committed lapses", room_lapses},
    {"a posted send completes exactly once", completions_come_once},
    {"the receiver may send from arrived", arrived_may_send},
    {"first sends may cross", first_sends_may_cross},
    {"both directions may be full at once", both_ends_may_be_full},
    {"a payload keeps within its destination", payloads_keep_to_their_place},
    {"a get reads the exposed bytes", access_moves_the_bytes<Access::get>},
    {"a put is in place once complete", access_moves_the_bytes<Access::put>},
    {"a sleeping rank is woken", sleepers_are_woken},
    {"an idle rank may sleep", idle_ranks_may_sleep},
    {"a reset path dials again", reset_paths_dial_again},
    {"a drained transport needs no more calls", drained_means_delivered},
    {"a path to the own rank is like any other", own_rank_is_like_any},
});

}  // namespace

std::span<const Check> checks() { return all_checks; }

Verdict Check::run(const Opener& open, std::chrono::nanoseconds patience) const {
  const progress::Guard guard;
  progress::stop_helper();  // the rig decides who is polled
  try {
    Rig rig(open, patience);
    body(rig);
    return {};
  } catch (const Skip& skip) {
    return {Verdict::Result::skipped, skip.reason};
  } catch (const std::exception& error) {
    return {Verdict::Result::broken, error.what()};
  }
}

}  // namespace weft::conformance
