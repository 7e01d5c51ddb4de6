// Collectives across hosts. Each stage is an ordinary call among some of the ranks: within a part, or among the
// parts' leaders.

#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/collective/background.hpp>
#include <weft/collective/reduction_tree.hpp>
#include <weft/communicator/world.hpp>
#include <weft/context/fatal.hpp>

#include "hosts.hpp"

namespace weft::collective::basic {
namespace {

/// For each rank, the number of its part. Parts are numbered in the order of their first ranks.
using Numbers = std::vector<int>;

Numbers hosts_of(const Group& group) {
  std::unordered_map<int, int> numbers;
  Numbers hosts(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    const int host = world::launcher().host_of(group.world_rank(rank));
    hosts[rank] = numbers.try_emplace(host, static_cast<int>(numbers.size())).first->second;
  }
  return hosts;
}

/// The highest level of the ReductionTree at which no subtree spans hosts, or else single ranks. Each such subtree, and
/// the tree above them, is the ReductionTree of its own size, so reducing in stages keeps the bracketing.
Numbers subtrees_within(const Numbers& hosts) {
  const int size = static_cast<int>(hosts.size());
  const ReductionTree tree(size);
  int level = tree.height();
  const auto subtree = [&](int rank) { return level < 0 ? rank : tree.leaf_of(rank) >> level; };
  for (int rank = 1; rank < size; ++rank) {
    while (hosts[rank] != hosts[rank - 1] && subtree(rank) == subtree(rank - 1)) --level;
  }
  Numbers subtrees(size);
  for (int rank = 0; rank < size; ++rank) subtrees[rank] = subtree(rank);
  return subtrees;
}

/// A communicator cut into parts, as one member sees it.
struct Partition {
  Partition(const Context& context, Numbers numbers) : part_of(std::move(numbers)), own_part(part_of[context.rank()]) {
    std::vector<int> neighbours;
    std::vector<int> firsts;
    for (int rank = 0; rank < context.group().size(); ++rank) {
      if (part_of[rank] == static_cast<int>(firsts.size())) firsts.push_back(context.group().world_rank(rank));
      if (rank == context.rank()) place = static_cast<int>(neighbours.size());
      if (part_of[rank] == own_part) neighbours.push_back(context.group().world_rank(rank));
    }
    members = make_ref<Group>(std::move(neighbours));
    leaders = make_ref<Group>(std::move(firsts));
  }

  bool saves_messages() const noexcept {
    return leaders->size() > 1 && leaders->size() < static_cast<int>(part_of.size());
  }

  Numbers part_of;
  int own_part;
  int place = 0;       ///< This rank's, among `members`.
  Ref<Group> members;  ///< Of this rank's part.
  Ref<Group> leaders;  ///< The first rank of each part.
};

/// One rank's way through one call. The root leads its part, and the first rank leads any other.
class Stages {
 public:
  Stages(Collectives& collectives, const Partition& parts, const Call& call)
      : collectives_(collectives),
        parts_(parts),
        call_(call),
        root_(collectives.context().group().world_rank(root_of(call))),
        root_part_(parts.part_of[root_of(call)]),
        leader_(root_part_ == parts.own_part ? parts.members->rank_of(root_) : 0) {}

  void run(void (Stages::*algorithm)()) {
    (this->*algorithm)();
    if (failure_) throw MpiError(*failure_);
  }

  void barrier() {
    within_part(Collective::gather, nothing(), nothing());
    if (leads()) among_leaders(Collective::barrier, {}, {});
    within_part(Collective::bcast, nothing(), nothing());
  }

  void bcast() {
    if (leads()) among_leaders(Collective::bcast, call_.send, call_.receive);
    within_part(Collective::bcast, call_.send, call_.receive);
  }

  void reduce() {
    const bool is_root = leads() && parts_.own_part == root_part_;
    const Buffer partial = is_root ? call_.receive.first() : leaders_room(call_.send.first());
    within_part(Collective::reduce, call_.send, partial);
    if (leads()) among_leaders(Collective::reduce, partial, partial);
  }

  void allreduce() {
    within_part(Collective::reduce, call_.send, call_.receive);
    if (leads()) among_leaders(Collective::allreduce, call_.receive, call_.receive);
    within_part(Collective::bcast, call_.receive, call_.receive);
  }

  // The ranks of a subtree follow one another, and so do their blocks.
  void reduce_scatter() {
    const Buffer whole = call_.send.joined(parts_.part_of.size());
    const Buffer partial = leaders_room(whole);
    within_part(Collective::reduce, whole, partial);
    std::vector<Buffer> of_members;
    if (leads()) {
      std::vector<Buffer> of_parts;
      for (std::size_t rank = 0, offset = 0; rank < parts_.part_of.size(); offset += call_.send[rank++].count) {
        const int part = parts_.part_of[rank];
        if (part == static_cast<int>(of_parts.size())) of_parts.push_back(slice(partial, offset, 0));
        if (part == parts_.own_part) of_members.push_back(slice(partial, offset, call_.send[rank].count));
        of_parts.back().count += call_.send[rank].count;
      }
      among_leaders(Collective::reduce_scatter, Blocks(of_parts), of_parts[parts_.own_part]);
    }
    within_part(Collective::scatterv, Blocks(of_members), call_.receive);
  }

 private:
  static int root_of(const Call& call) noexcept {
    return call.what == Collective::bcast || call.what == Collective::reduce ? call.root : 0;
  }
  bool leads() const noexcept { return parts_.place == leader_; }

  Buffer leaders_room(const Buffer& model) {
    if (!leads()) return {};
    lender_ = borrow_schedule();
    return lender_->scratch().like(model);
  }

  void within_part(Collective what, const Blocks& send, const Blocks& receive) {
    stage({*parts_.members, parts_.place}, {what, send, receive, leader_, call_.op});
  }

  void among_leaders(Collective what, const Blocks& send, const Blocks& receive) {
    Ref<Group> leaders = parts_.leaders;
    if (leaders->world_rank(root_part_) != root_) {
      std::vector<int> ranks(leaders->size());
      for (int part = 0; part < leaders->size(); ++part) ranks[part] = leaders->world_rank(part);
      ranks[root_part_] = root_;
      leaders = make_ref<Group>(std::move(ranks));
    }
    stage({*leaders, parts_.own_part}, {what, send, receive, root_part_, call_.op});
  }

  /// As in a schedule, the stages after a failure still run, so that no other rank is left waiting.
  void stage(const Team& team, const Call& call) {
    try {
      collectives_.run_by_messages(team, call);
    } catch (const MpiError& error) {
      if (errors_are_fatal(collectives_.context())) throw;
      if (!failure_) failure_ = error;
    }
  }

  Collectives& collectives_;
  const Partition& parts_;
  const Call& call_;
  int root_;  // a world rank
  int root_part_;
  int leader_;  // of this rank's part, among its members
  LentSchedule lender_;
  std::optional<MpiError> failure_;
};

class ByHost final : public Shortcut {
 public:
  ByHost(Collectives& collectives, Partition hosts)
      : collectives_(collectives),
        hosts_(std::move(hosts)),
        subtrees_(collectives.context(), subtrees_within(hosts_.part_of)) {}

  bool run(const Call& call) override {
    const auto in_stages = [&](const Partition& parts, void (Stages::*algorithm)()) {
      if (!parts.saves_messages()) return false;
      Stages(collectives_, parts, call).run(algorithm);
      return true;
    };
    switch (call.what) {
      case Collective::barrier:
        return in_stages(hosts_, &Stages::barrier);
      case Collective::bcast:
        return in_stages(hosts_, &Stages::bcast);
      case Collective::reduce:
        return in_stages(subtrees_, &Stages::reduce);
      case Collective::allreduce:
        return in_stages(subtrees_, &Stages::allreduce);
      case Collective::reduce_scatter:
        return in_stages(subtrees_, &Stages::reduce_scatter);
      default:
        return false;
    }
  }

 private:
  Collectives& collectives_;
  Partition hosts_;
  Partition subtrees_;
};

}  // namespace

bool job_spans_hosts() { return world::launcher().local_size() != world::launcher().size(); }

std::unique_ptr<Shortcut> stage_by_host(Collectives& collectives) {
  const Context& context = collectives.context();
  if (context.is_inter()) return nullptr;
  Partition hosts(context, hosts_of(context.group()));
  if (!hosts.saves_messages()) return nullptr;
  return std::make_unique<ByHost>(collectives, std::move(hosts));
}

}  // namespace weft::collective::basic
