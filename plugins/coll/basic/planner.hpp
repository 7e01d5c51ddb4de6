#pragma once

#include <cstddef>
#include <vector>

#include <weft/collective/empty_calls.hpp>
#include <weft/collective/plugin.hpp>

namespace weft::collective::basic {

/// Where one algorithm gives way to another. Sizes are of packed data, on which all ranks agree.
struct Tuning {
  int flat_ranks;
  int star_ranks;
  int ring_ranks;
  std::size_t short_block;
  std::size_t short_alltoall_block;
  std::size_t long_block;
  std::size_t long_reduction;
  std::size_t reduction_round;

  /// Two ranks would send no less by dividing the work.
  bool is_long_reduction(const Buffer& operand, int ranks) const noexcept {
    return ranks > 2 && operand.size() >= long_reduction && operand.count >= static_cast<std::size_t>(ranks);
  }
};

/// Writes one rank's part of one call into a schedule. An algorithm that others build on ends with a wait.
class Planner {
 public:
  Planner(const Tuning& tuning, const Team& team, const Call& call, Schedule& schedule) noexcept
      : tuning_(tuning),
        team_(team),
        call_(call),
        schedule_(schedule),
        scratch_(schedule.scratch()),
        rank_(team.rank),
        size_(team.size()) {}

  void plan();

 private:
  /// As a root, says that all ranks get the result.
  static constexpr int everyone = -1;

  /// What the size of the data leads to. A call by the way of few rounds need not say so.
  /// They need differ only among the algorithms of one collective.
  enum Ways : Way { few_rounds, few_bytes, by_halves, by_shares, from_root = by_halves };

  // planner.cpp
  void plan_within_group();
  void plan_between_groups();
  void allgather_between_groups();
  void reduce_scatter_between_groups();
  Buffer reduce_to_leader(const Buffer& mine);
  void bcast_from_leader(const Buffer& data);
  void swap_between_leaders(const Buffer& outgoing, const Buffer& incoming);

  // movement.cpp
  void barrier();
  void bcast(const Buffer& data, int root);
  void bcast_directly(const Buffer& data, int root);
  void bcast_by_tree(const Buffer& data, int root);
  void bcast_by_ring(const Buffer& data, int root);
  void gather(const Buffer& mine, const Blocks& all, int root);
  void gather_directly(const Buffer& mine, const Blocks& all, int root);
  void scatter(const Blocks& all, const Buffer& mine, int root);
  void scatter_directly(const Blocks& all, const Buffer& mine, int root);
  void allgather(const Buffer& mine, const Blocks& all);
  void allgather_long(const Buffer& mine, const Blocks& all);
  void allgather_by_bruck(const Buffer& mine, const Blocks& all);
  void circulate(const Blocks& all, int complete_rank = everyone);
  void alltoall();
  void alltoall_by_bruck();
  void alltoall_in_place();
  void alltoall_directly(const Blocks& outgoing, const Blocks& incoming, const Buffer& own);
  void exchange_with_neighbours();

  // reductions.cpp
  class Partial;
  void reduce(const Buffer& mine, const Buffer& result, int root);
  void reduce_by_shares(const Buffer& mine, const Buffer& result, int root);
  void reduce_scatter();
  void reduce_scatter_directly(const Blocks& mine, const Buffer& result);
  void fold_own_block(const Blocks& mine, const Buffer& result, const Blocks& rooms);
  void scan(const Buffer& mine, const Buffer& result, int first_rank);
  void exscan(const Buffer& mine, const Buffer& result);

  bool is_flat() const noexcept { return size_ <= tuning_.flat_ranks; }
  bool is_star() const noexcept { return is_flat() || size_ <= tuning_.star_ranks; }
  bool has_ring() const noexcept { return size_ >= tuning_.ring_ranks; }
  /// The rank that is `distance` above `rank` on the ring. The distance is above -size and below size.
  int shifted(int rank, int distance) const noexcept {
    const int sum = rank + distance;
    return sum < 0 ? sum + size_ : sum >= size_ ? sum - size_ : sum;
  }
  /// `whole` cut into a block for each rank.
  std::vector<Buffer> shares_of(const Buffer& whole) const;

  /// `Buffer{}` stands for no message, where an empty buffer would be a signal.
  bool travels(const Buffer& data) const noexcept {
    return data.type != nullptr && (!is_sparse(call_.what) || data.size() > 0);
  }
  void send(const Buffer& data, int to, const Group& among) {
    if (travels(data)) schedule_.send(data, among.world_rank(to));
  }
  void receive(const Buffer& data, int from, const Group& among) {
    if (travels(data)) schedule_.receive(data, among.world_rank(from));
  }
  void send(const Buffer& data, int to) { send(data, to, team_.group); }
  void receive(const Buffer& data, int from) { receive(data, from, team_.group); }
  void send_across(const Buffer& data, int to) { send(data, to, *team_.remote); }
  void receive_across(const Buffer& data, int from) { receive(data, from, *team_.remote); }
  void exchange(const Buffer& outgoing, int to, const Buffer& incoming, int from) {
    send(outgoing, to);
    receive(incoming, from);
    schedule_.wait();
  }

  const Tuning& tuning_;
  const Team& team_;
  const Call& call_;
  Schedule& schedule_;
  Scratch& scratch_;
  int rank_;
  int size_;
};

}  // namespace weft::collective::basic
