#include <bit>
#include <utility>
#include <vector>

#include <weft/collective/background.hpp>
#include <weft/context/fatal.hpp>

#include "stages.hpp"

namespace weft::collective::basic {
namespace {

/// The parts that a call is staged by, or null.
const Partition* parts_for(const Hosts& hosts, const Call& call) noexcept {
  switch (call.what) {
    case Collective::barrier:
    case Collective::bcast:
      return &hosts.whole;
    case Collective::allgather:
    case Collective::reduce:
    case Collective::allreduce:
    case Collective::reduce_scatter:
      return hosts.subtrees.saves_messages() ? &hosts.subtrees : nullptr;
    default:
      return nullptr;
  }
}

/// One rank's way through one call. Each stage is an ordinary call within its part or among the parts' leaders, which
/// is handed to `take(stage, team, call)`. The root leads its part, and the first rank leads any other.
template <class Take>
class Stages {
 public:
  Stages(const Hosts& hosts, const Partition& parts, const Call& call, Scratch& scratch, Take take)
      : all_{*hosts.group, hosts.rank},
        parts_(parts),
        call_(call),
        scratch_(scratch),
        take_(take),
        root_(all_.group.world_rank(call.root)),
        root_part_(parts.part_of[call.root]),
        leader_(root_part_ == parts.own_part ? parts.members->rank_of(root_) : 0) {}

  void take_all(const Tuning& tuning) {
    switch (call_.what) {
      case Collective::barrier:
        return barrier();
      case Collective::bcast:
        return bcast();
      case Collective::allgather:
        return allgather();
      case Collective::reduce:
        return can_halve(tuning) ? halve() : reduce();
      case Collective::allreduce:
        return can_halve(tuning) ? halve() : allreduce();
      default:
        return reduce_scatter();
    }
  }

 private:
  void barrier() {
    inward(Collective::gather, nothing(), nothing());
    if (leads()) across(Collective::barrier, {}, {});
    outward(Collective::bcast, nothing(), nothing());
  }

  void bcast() {
    if (leads()) across(Collective::bcast, call_.send, call_.receive);
    outward(Collective::bcast, call_.send, call_.receive);
  }

  void reduce() {
    const bool is_root = leads() && parts_.own_part == root_part_;
    const Buffer partial = is_root ? call_.receive.first() : leaders_room(call_.send.first());
    inward(Collective::reduce, call_.send, partial);
    if (leads()) across(Collective::reduce, partial, partial);
  }

  void allreduce() {
    inward(Collective::reduce, call_.send, call_.receive);
    if (leads()) across(Collective::allreduce, call_.receive, call_.receive);
    outward(Collective::bcast, call_.receive, call_.receive);
  }

  bool can_halve(const Tuning& tuning) const noexcept {
    return std::has_single_bit(static_cast<unsigned>(all_.size())) &&
           tuning.is_long_reduction(call_.send.first(), all_.size());
  }

  // Halving among all ranks sends no more between hosts than leaders would, and shares out the work. The empty stages
  // are there to meet those of any rank whose count is short.
  void halve() {
    const Buffer none = slice(call_.send.first(), 0, 0);
    inward(Collective::reduce, none, none);
    if (call_.what == Collective::allreduce) outward(Collective::bcast, none, none);
    take_(Stage::across, all_, call_);
  }

  void reduce_scatter() {
    const Buffer whole = call_.send.joined(all_.size());
    const Buffer partial = leaders_room(whole);
    inward(Collective::reduce, whole, partial);
    Cuts cuts;
    if (leads()) {
      cuts = cut_up(partial, call_.send);
      across(Collective::reduce_scatter, Blocks(cuts.of_parts), cuts.of_parts[parts_.own_part]);
    }
    outward(Collective::scatterv, Blocks(cuts.of_members), call_.receive);
  }

  void allgather() {
    const Buffer whole = call_.receive.joined(all_.size());
    const Cuts cuts = leads() ? cut_up(whole, call_.receive) : Cuts{};
    inward(Collective::gatherv, call_.send, Blocks(cuts.of_members));
    if (leads()) across(Collective::allgatherv, cuts.of_parts[parts_.own_part], Blocks(cuts.of_parts));
    outward(Collective::bcast, whole, whole);
  }

  struct Cuts {
    std::vector<Buffer> of_parts;
    std::vector<Buffer> of_members;  // of this rank's part
  };

  // The ranks of a subtree follow one another, and so do their blocks.
  Cuts cut_up(const Buffer& whole, const Blocks& model) const {
    Cuts cuts;
    std::size_t offset = 0;
    for (int rank = 0; rank < all_.size(); offset += model[rank++].count) {
      const int part = parts_.part_of[rank];
      if (part == std::ssize(cuts.of_parts)) cuts.of_parts.push_back(slice(whole, offset, 0));
      if (part == parts_.own_part) cuts.of_members.push_back(slice(whole, offset, model[rank].count));
      cuts.of_parts.back().count += model[rank].count;
    }
    return cuts;
  }

  bool leads() const noexcept { return parts_.place == leader_; }
  Buffer leaders_room(const Buffer& model) { return leads() ? scratch_.like(model) : Buffer{}; }

  Call call_within(Collective what, const Blocks& send, const Blocks& receive) const noexcept {
    return {what, send, receive, leader_, call_.op, send.first().base == receive.first().base};
  }

  void inward(Collective what, const Blocks& send, const Blocks& receive) {
    take_(Stage::inward, parts_.own_team(), call_within(what, send, receive));
  }

  void outward(Collective what, const Blocks& send, const Blocks& receive) {
    take_(Stage::outward, parts_.own_team(), call_within(what, send, receive));
  }

  /// Always in place.
  void across(Collective what, const Blocks& send, const Blocks& receive) {
    Ref<Group> leaders = parts_.leaders;
    if (leaders->world_rank(root_part_) != root_) {
      std::vector<int> ranks(leaders->size());
      for (int part = 0; part < leaders->size(); ++part) ranks[part] = leaders->world_rank(part);
      ranks[root_part_] = root_;
      leaders = make_ref<Group>(std::move(ranks));
    }
    take_(Stage::across, Team{*leaders, parts_.own_part}, Call{what, send, receive, root_part_, call_.op, true});
  }

  Team all_;
  const Partition& parts_;
  const Call& call_;
  Scratch& scratch_;
  Take take_;
  int root_;  // a world rank
  int root_part_;
  int leader_;  // of this rank's part, among its members
};

class ByHost final : public Shortcut {
 public:
  ByHost(std::shared_ptr<const Hosts> hosts, const Tuning& tuning, Collectives& collectives)
      : hosts_(std::move(hosts)),
        tuning_(tuning),
        collectives_(collectives),
        within_host_(collectives.shortcut_among(hosts_->whole.own_team())),
        within_subtree_(collectives.shortcut_among(hosts_->subtrees.own_team())) {}

  bool run(const Call& call) override { return take_stages(call, false); }
  bool sit_out(const Call& call) override { return take_stages(call, true); }

 private:
  // As in a schedule, the stages after a failure still run, so that no other rank is left waiting.
  bool take_stages(const Call& call, bool is_empty) {
    const Partition* parts = parts_for(*hosts_, call);
    if (parts == nullptr) return false;
    Shortcut* within = (parts == &hosts_->whole ? within_host_ : within_subtree_).get();
    const Tags tags = collectives_.next_tags();
    Failures failures;
    const auto run_stage = [&](Stage stage, const Team& team, const Call& part) {
      try {
        const bool is_taken = stage != Stage::across && within != nullptr &&
                              (is_empty || failures.lacks_data() ? within->sit_out(part) : within->run(part));
        if (!is_taken && !is_empty) collectives_.run_stage(team, part, tags, stage, failures);
      } catch (const MpiError& error) {
        failures.note(error);
        if (stage == Stage::inward) give_notice(collectives_.context(), tags, error);
      }
      if (failures.first() && errors_are_fatal(collectives_.context())) failures.throw_if_any();
    };
    const LentSchedule lender = borrow_schedule();
    Stages(*hosts_, *parts, call, lender->scratch(), run_stage).take_all(tuning_);
    failures.throw_if_any();
    return true;
  }

  std::shared_ptr<const Hosts> hosts_;
  Tuning tuning_;
  Collectives& collectives_;
  std::unique_ptr<Shortcut> within_host_;
  std::unique_ptr<Shortcut> within_subtree_;
};

}  // namespace

bool plan_by_host(const Hosts& hosts, const Tuning& tuning, const Call& call, Schedule& schedule) {
  const Partition* parts = parts_for(hosts, call);
  if (parts == nullptr) return false;
  const auto plan_stage = [&](Stage stage, const Team& team, const Call& part) {
    schedule.enter(stage);
    Planner(tuning, team, part, schedule).plan();
    schedule.wait();
  };
  Stages(hosts, *parts, call, schedule.scratch(), plan_stage).take_all(tuning);
  return true;
}

std::unique_ptr<Shortcut> run_by_host(std::shared_ptr<const Hosts> hosts, const Tuning& tuning,
                                      Collectives& collectives) {
  return std::make_unique<ByHost>(std::move(hosts), tuning, collectives);
}

}  // namespace weft::collective::basic
