// The plugin, the way from a call to its algorithm, and the collectives between two groups.

#include <limits>
#include <memory>
#include <utility>

#include "planner.hpp"
#include "stages.hpp"

namespace weft::collective::basic {

void Planner::plan() {
  if (team_.remote == nullptr) {
    plan_within_group();
  } else if (call_.root != proc_null) {
    plan_between_groups();
  }
}

void Planner::plan_within_group() {
  const Blocks& send = call_.send;
  const Blocks& receive = call_.receive;
  switch (call_.what) {
    case Collective::barrier:
      return barrier();
    case Collective::bcast:
      return bcast(send.first(), call_.root);
    case Collective::gather:
      return gather(send.first(), receive, call_.root);
    case Collective::gatherv:
      return gather_directly(send.first(), receive, call_.root);
    case Collective::scatter:
      return scatter(send, receive.first(), call_.root);
    case Collective::scatterv:
      return scatter_directly(send, receive.first(), call_.root);
    case Collective::allgather:
    case Collective::allgatherv:
      return allgather(send.first(), receive);
    case Collective::alltoall:
    case Collective::alltoallv:
      return alltoall();
    case Collective::neighbour_allgather:
    case Collective::neighbour_alltoall:
      return exchange_with_neighbours();
    case Collective::reduce:
      return reduce(send.first(), receive.first(), call_.root);
    case Collective::allreduce:
      return reduce(send.first(), receive.first(), everyone);
    case Collective::reduce_scatter:
      return reduce_scatter();
    case Collective::scan:
      return scan(send.first(), receive.first(), 0);
    case Collective::exscan:
      return exscan(send.first(), receive.first());
  }
}

// Rank 0 leads each group, wherever the data passes through one rank.
void Planner::plan_between_groups() {
  const Blocks& send = call_.send;
  const Blocks& receive = call_.receive;
  const int remote_size = team_.remote->size();
  const bool is_root = call_.root == root_self;

  switch (call_.what) {
    case Collective::barrier:
      barrier();
      swap_between_leaders(nothing(), nothing());
      return bcast_from_leader(nothing());
    case Collective::bcast:
      if (is_root) return send_across(send.first(), 0);
      if (rank_ == 0) receive_across(send.first(), call_.root);
      schedule_.wait();
      return bcast_from_leader(send.first());
    case Collective::gather:
    case Collective::gatherv:
      if (!is_root) return send_across(send.first(), call_.root);
      for (int rank = 0; rank < remote_size; ++rank) receive_across(receive[rank], rank);
      return;
    case Collective::scatter:
    case Collective::scatterv:
      if (!is_root) return receive_across(receive.first(), call_.root);
      for (int rank = 0; rank < remote_size; ++rank) send_across(send[rank], rank);
      return;
    case Collective::allgather:
    case Collective::allgatherv:
      return allgather_between_groups();
    case Collective::alltoall:
    case Collective::alltoallv:
      for (int rank = 0; rank < remote_size; ++rank) receive_across(receive[rank], rank);
      for (int turn = 0; turn < remote_size; ++turn) {
        const int rank = (rank_ + turn) % remote_size;
        send_across(send[rank], rank);
      }
      return;
    case Collective::reduce:
      if (is_root) return receive_across(receive.first(), 0);
      if (const Buffer reduced = reduce_to_leader(send.first()); rank_ == 0) send_across(reduced, call_.root);
      return;
    case Collective::allreduce:
      swap_between_leaders(reduce_to_leader(send.first()), receive.first());
      return bcast_from_leader(receive.first());
    case Collective::reduce_scatter:
      return reduce_scatter_between_groups();
    case Collective::neighbour_allgather:
    case Collective::neighbour_alltoall:
    case Collective::scan:
    case Collective::exscan:
      throw MpiError(ErrorClass::comm, "this collective is not defined on an intercommunicator");
  }
}

Buffer Planner::reduce_to_leader(const Buffer& mine) {
  const Buffer reduced = rank_ == 0 ? scratch_.like(mine) : Buffer{};
  schedule_.enter(Stage::inward);
  reduce(mine, reduced, 0);
  schedule_.enter(Stage::across);
  return reduced;
}

void Planner::bcast_from_leader(const Buffer& data) {
  schedule_.enter(Stage::outward);
  bcast(data, 0);
}

void Planner::swap_between_leaders(const Buffer& outgoing, const Buffer& incoming) {
  if (rank_ != 0) return;
  receive_across(incoming, 0);
  send_across(outgoing, 0);
  schedule_.wait();
}

void Planner::allgather_between_groups() {
  const int remote_size = team_.remote->size();
  const Buffer packed = scratch_.bytes(call_.receive.total_size(remote_size));
  const auto for_each_block = [&](auto visit) {
    std::size_t offset = 0;
    for (int rank = 0; rank < remote_size; offset += call_.receive[rank++].size()) {
      visit(slice(packed, offset, call_.receive[rank].size()), rank);
    }
  };
  schedule_.require_exact_sizes();
  if (rank_ == 0) for_each_block([&](const Buffer& block, int rank) { receive_across(block, rank); });
  send_across(call_.send.first(), 0);
  schedule_.wait();
  bcast_from_leader(packed);
  for_each_block([&](const Buffer& block, int rank) { schedule_.copy(block, call_.receive[rank]); });
}

void Planner::reduce_scatter_between_groups() {
  const Buffer whole = call_.send.joined(size_);
  const Buffer theirs = rank_ == 0 ? scratch_.like(whole) : Buffer{};
  swap_between_leaders(reduce_to_leader(whole), theirs);
  std::vector<Buffer> blocks;
  for (std::size_t rank = 0, offset = 0; rank_ == 0 && rank < static_cast<std::size_t>(size_); ++rank) {
    offset += blocks.emplace_back(slice(theirs, offset, call_.send[rank].count)).count;
  }
  scatter_directly(Blocks(blocks), call_.receive.first(), 0);
}

namespace {

constexpr IntegerParameter flat_ranks{
    .name = "coll_basic_flat_ranks",
    .default_value = 4,
    .min = 1,
    .max = std::numeric_limits<int>::max(),
    .help = "Up to this many ranks send their blocks straight to each other, whatever the size.",
    .must_match = true};
constexpr IntegerParameter star_ranks{
    .name = "coll_basic_star_ranks",
    .default_value = 8,
    .min = 1,
    .max = std::numeric_limits<int>::max(),
    .help =
        "Up to this many ranks, the root of a gather, scatter or short broadcast deals with each other rank itself.",
    .must_match = true};
constexpr IntegerParameter ring_ranks{
    .name = "coll_basic_ring_ranks",
    .default_value = 12,
    .min = 2,
    .max = std::numeric_limits<int>::max(),
    .help = "From this many ranks on, the long blocks of an allgather, allreduce or broadcast go round a ring.",
    .must_match = true};
constexpr SizeParameter short_block{
    .name = "coll_basic_short_block",
    .default_value = 4_KiB,
    .help = "Largest block that a gather, scatter, allgather or reduce-scatter bundles with others to save rounds.",
    .must_match = true};
constexpr SizeParameter short_alltoall_block{
    .name = "coll_basic_short_alltoall_block",
    .default_value = 256,
    .help = "Largest block that an all-to-all passes through other ranks to save messages.",
    .must_match = true};
constexpr SizeParameter long_block{
    .name = "coll_basic_long_block",
    .default_value = 32_KiB,
    .help = "A broadcast or reduction is cut into a share for each rank once a share is this large.",
    .must_match = true};
constexpr SizeParameter long_reduction{
    .name = "coll_basic_long_reduction",
    .default_value = 32_KiB,
    .help = "Smallest reduction whose work is divided among the ranks, which takes twice the rounds.",
    .must_match = true};
constexpr SizeParameter reduction_round{
    .name = "coll_basic_reduction_round",
    .default_value = 1_MiB,
    .help = "How much a rank collects at a time to reduce its share, but at least a long block from each other rank.",
    .must_match = true};
constexpr FlagParameter by_host{
    .name = "coll_basic_by_host",
    .default_value = true,
    .help = "Whether a barrier, broadcast, allgather or reduction across hosts works within each host first.",
    .must_match = true};

class Basic final : public Provider {
 public:
  explicit Basic(const Settings& settings)
      : tuning_{static_cast<int>(settings.get(flat_ranks)),
                static_cast<int>(settings.get(star_ranks)),
                static_cast<int>(settings.get(ring_ranks)),
                settings.get(short_block),
                settings.get(short_alltoall_block),
                settings.get(long_block),
                settings.get(long_reduction),
                settings.get(reduction_round)},
        by_host_(settings.get(by_host)) {}

  bool is_complete() const override { return true; }

  bool plan(const Team& team, const Call& call, Schedule& schedule) override {
    const std::shared_ptr<const Hosts> hosts = hosts_of(team);
    if (hosts == nullptr || !plan_by_host(*hosts, tuning_, call, schedule))
      Planner(tuning_, team, call, schedule).plan();
    return true;
  }

  std::unique_ptr<Shortcut> shortcut_for(Collectives& collectives, const Team& team) override {
    std::shared_ptr<const Hosts> hosts = hosts_of(team);
    return hosts != nullptr ? run_by_host(std::move(hosts), tuning_, collectives) : nullptr;
  }

 private:
  /// Null unless the team is to work within each host first.
  std::shared_ptr<const Hosts> hosts_of(const Team& team) {
    return by_host_ && team.is_whole_communicator && team.remote == nullptr ? atlas_.hosts_of(team) : nullptr;
  }

  Tuning tuning_;
  bool by_host_;
  Atlas atlas_;
};

Offer<Provider> open(const Settings& settings) { return std::make_unique<Basic>(settings); }

}  // namespace

extern "C" const Plugin weft_plugin{
    .name = "basic",
    .summary = "Every collective, as messages",
    .priority = 10,
    .parameters = {flat_ranks, star_ranks, ring_ranks, short_block, short_alltoall_block, long_block, long_reduction,
                   reduction_round, by_host},
    .open = open,
};

}  // namespace weft::collective::basic
