#include <optional>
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
  Stages(const Group& group, const Partition& parts, const Call& call, Scratch& scratch, Take take)
      : parts_(parts),
        call_(call),
        scratch_(scratch),
        take_(take),
        root_(group.world_rank(call.root)),
        root_part_(parts.part_of[call.root]),
        leader_(root_part_ == parts.own_part ? parts.members->rank_of(root_) : 0) {}

  void take_all() {
    switch (call_.what) {
      case Collective::barrier:
        return barrier();
      case Collective::bcast:
        return bcast();
      case Collective::reduce:
        return reduce();
      case Collective::allreduce:
        return allreduce();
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

  // The ranks of a subtree follow one another, and so do their blocks.
  void reduce_scatter() {
    const Buffer whole = call_.send.joined(parts_.part_of.size());
    const Buffer partial = leaders_room(whole);
    inward(Collective::reduce, whole, partial);
    std::vector<Buffer> of_members;
    if (leads()) {
      std::vector<Buffer> of_parts;
      for (std::size_t rank = 0, offset = 0; rank < parts_.part_of.size(); offset += call_.send[rank++].count) {
        const int part = parts_.part_of[rank];
        if (part == static_cast<int>(of_parts.size())) of_parts.push_back(slice(partial, offset, 0));
        if (part == parts_.own_part) of_members.push_back(slice(partial, offset, call_.send[rank].count));
        of_parts.back().count += call_.send[rank].count;
      }
      across(Collective::reduce_scatter, Blocks(of_parts), of_parts[parts_.own_part]);
    }
    outward(Collective::scatterv, Blocks(of_members), call_.receive);
  }

  bool leads() const noexcept { return parts_.place == leader_; }
  Buffer leaders_room(const Buffer& model) { return leads() ? scratch_.like(model) : Buffer{}; }

  Call call_of(Collective what, const Blocks& send, const Blocks& receive, int root) const noexcept {
    return {what, send, receive, root, call_.op, send.first().base == receive.first().base};
  }

  void inward(Collective what, const Blocks& send, const Blocks& receive) {
    take_(Stage::inward, parts_.own_team(), call_of(what, send, receive, leader_));
  }

  void outward(Collective what, const Blocks& send, const Blocks& receive) {
    take_(Stage::outward, parts_.own_team(), call_of(what, send, receive, leader_));
  }

  void across(Collective what, const Blocks& send, const Blocks& receive) {
    Ref<Group> leaders = parts_.leaders;
    if (leaders->world_rank(root_part_) != root_) {
      std::vector<int> ranks(leaders->size());
      for (int part = 0; part < leaders->size(); ++part) ranks[part] = leaders->world_rank(part);
      ranks[root_part_] = root_;
      leaders = make_ref<Group>(std::move(ranks));
    }
    take_(Stage::across, Team{*leaders, parts_.own_part}, call_of(what, send, receive, root_part_));
  }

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
  ByHost(std::shared_ptr<const Hosts> hosts, Collectives& collectives)
      : hosts_(std::move(hosts)),
        collectives_(collectives),
        within_host_(collectives.shortcut_among(hosts_->whole.own_team())),
        within_subtree_(collectives.shortcut_among(hosts_->subtrees.own_team())) {}

  // As in a schedule, the stages after a failure still run, so that no other rank is left waiting.
  bool run(const Call& call) override {
    const Partition* parts = parts_for(*hosts_, call);
    if (parts == nullptr) return false;
    Shortcut* within = (parts == &hosts_->whole ? within_host_ : within_subtree_).get();
    const Tags tags = collectives_.next_tags();
    std::optional<MpiError> failure;
    const auto run_stage = [&](Stage stage, const Team& team, const Call& part) {
      try {
        if (stage != Stage::across && within != nullptr && within->run(part)) return;
        collectives_.run_by_messages(team, part, tags, stage);
      } catch (const MpiError& error) {
        if (errors_are_fatal(collectives_.context())) throw;
        if (!failure) failure = error;
      }
    };
    const LentSchedule lender = borrow_schedule();
    Stages(*hosts_->group, *parts, call, lender->scratch(), run_stage).take_all();
    if (failure) throw MpiError(*failure);
    return true;
  }

 private:
  std::shared_ptr<const Hosts> hosts_;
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
  Stages(*hosts.group, *parts, call, schedule.scratch(), plan_stage).take_all();
  return true;
}

std::unique_ptr<Shortcut> run_by_host(std::shared_ptr<const Hosts> hosts, Collectives& collectives) {
  return std::make_unique<ByHost>(std::move(hosts), collectives);
}

}  // namespace weft::collective::basic
