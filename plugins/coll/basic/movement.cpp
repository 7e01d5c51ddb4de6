// The collectives that move data within one group.

#include <algorithm>
#include <bit>

#include "planner.hpp"

namespace weft::collective::basic {
namespace {

/// How many peers an all-to-all talks to at once, which bounds what a rank has in flight.
constexpr int alltoall_window = 32;

/// A rank's place in a binomial tree, counted from the root. Its subtree is the `span` places from its own on.
struct Binomial {
  Binomial(int own_place, int size)
      : place(own_place),
        reach(place == 0 ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(size))) : place & -place),
        span(std::min(reach, size - place)) {}

  /// Calls `visit(distance, span)` for each child, the one with the largest subtree first.
  template <class Visit>
  void for_each_child(Visit visit) const {
    for (int distance = reach / 2; distance > 0; distance /= 2) {
      if (distance < span) visit(distance, std::min(distance, span - distance));
    }
  }

  int place;
  int reach;  ///< The distance down to the parent.
  int span;
};

}  // namespace

std::vector<Buffer> Planner::shares_of(const Buffer& whole) const {
  std::vector<Buffer> shares;
  shares.reserve(size_);
  for (int rank = 0; rank < size_; ++rank) shares.push_back(share(whole, rank, size_));
  return shares;
}

// Dissemination: after each round a rank has heard, at first or second hand, from twice as many.
void Planner::barrier() {
  for (int distance = 1; distance < size_; distance *= 2) {
    exchange(nothing(), shifted(rank_, distance), nothing(), shifted(rank_, -distance));
  }
}

void Planner::bcast(const Buffer& data, int root) {
  if (has_ring() && data.size() / size_ >= tuning_.long_block) {
    schedule_.choose(few_bytes);
    bcast_by_ring(data, root);
  } else if (size_ > 3 && is_star() && data.size() <= tuning_.short_block) {  // a tree of three is a star
    schedule_.choose(from_root);
    bcast_directly(data, root);
  } else {
    bcast_by_tree(data, root);
  }
}

void Planner::bcast_directly(const Buffer& data, int root) {
  if (rank_ != root) receive(data, root);
  for (int place = 1; rank_ == root && place < size_; ++place) send(data, shifted(root, place));
  schedule_.wait();
}

void Planner::bcast_by_tree(const Buffer& data, int root) {
  const Binomial node(shifted(rank_, -root), size_);
  if (rank_ != root) {
    receive(data, shifted(rank_, -node.reach));
    schedule_.wait();
  }
  node.for_each_child([&](int distance, int /*span*/) { send(data, shifted(rank_, distance)); });
  schedule_.wait();
}

// A scatter and then an allgather, so that no rank sends the data more than twice. It is cut as bytes, because the
// ranks' elements may differ.
void Planner::bcast_by_ring(const Buffer& data, int root) {
  const bool staged = !data.contiguous();
  const Buffer packed = staged ? scratch_.bytes(data.size()) : Buffer::of_bytes(data.data(), data.size());
  const std::vector<Buffer> shares = shares_of(packed);
  schedule_.require_exact_sizes();
  if (staged && rank_ == root) schedule_.copy(data, packed);
  scatter_directly(Blocks(shares), shares[rank_], root);
  circulate(Blocks(shares), root);
  if (staged && rank_ != root) schedule_.copy(packed, data);
}

void Planner::gather(const Buffer& mine, const Blocks& all, int root) {
  const std::size_t block = rank_ == root ? all.first().size() : mine.size();
  if (is_star()) return gather_directly(mine, all, root);

  const Binomial node(shifted(rank_, -root), size_);
  if (block > tuning_.short_block) {
    // Signals still go up the tree, or a block that came that way would lie unnoticed with a rank that has left.
    schedule_.choose(few_bytes);
    node.for_each_child([&](int distance, int /*span*/) { receive(nothing(), shifted(rank_, distance)); });
    if (rank_ != root) send(nothing(), shifted(rank_, -node.reach));
    return gather_directly(mine, all, root);
  }
  const Buffer packed = scratch_.bytes(node.span * block);
  schedule_.require_exact_sizes();
  node.for_each_child([&](int distance, int span) {
    receive(slice(packed, distance * block, span * block), shifted(rank_, distance));
  });
  schedule_.copy(mine, rank_ == root ? all[root] : slice(packed, 0, block));
  schedule_.wait();
  if (rank_ != root) {
    send(packed, shifted(rank_, -node.reach));
  } else {
    for (int place = 1; place < size_; ++place) {
      schedule_.copy(slice(packed, place * block, block), all[shifted(root, place)]);
    }
  }
}

void Planner::gather_directly(const Buffer& mine, const Blocks& all, int root) {
  if (rank_ != root) {
    send(mine, root);
  } else {
    for (int place = 1; place < size_; ++place) receive(all[shifted(root, place)], shifted(root, place));
    schedule_.copy(mine, all[root]);
  }
  schedule_.wait();
}

void Planner::scatter(const Blocks& all, const Buffer& mine, int root) {
  const std::size_t block = rank_ == root ? all.first().size() : mine.size();
  if (is_star() || block > tuning_.short_block) {
    schedule_.choose(few_bytes);
    return scatter_directly(all, mine, root);
  }

  const Binomial node(shifted(rank_, -root), size_);
  const Buffer packed = scratch_.bytes(node.span * block);
  schedule_.require_exact_sizes();
  if (rank_ != root) {
    receive(packed, shifted(rank_, -node.reach));
    schedule_.wait();
  } else {
    for (int place = 1; place < size_; ++place) {
      schedule_.copy(all[shifted(root, place)], slice(packed, place * block, block));
    }
  }
  node.for_each_child(
      [&](int distance, int span) { send(slice(packed, distance * block, span * block), shifted(rank_, distance)); });
  schedule_.copy(rank_ == root ? all[root] : slice(packed, 0, block), mine);
}

void Planner::scatter_directly(const Blocks& all, const Buffer& mine, int root) {
  if (rank_ != root) {
    receive(mine, root);
  } else {
    for (int place = 1; place < size_; ++place) send(all[shifted(root, place)], shifted(root, place));
    schedule_.copy(all[root], mine);
  }
  schedule_.wait();
}

void Planner::allgather(const Buffer& mine, const Blocks& all) {
  if (!is_flat() && all.total_size(size_) / size_ <= tuning_.short_block) return allgather_by_bruck(mine, all);
  schedule_.choose(few_bytes);
  allgather_long(mine, all);
}

void Planner::allgather_long(const Buffer& mine, const Blocks& all) {
  if (has_ring()) {
    schedule_.copy(mine, all[rank_]);
    return circulate(all);
  }
  for (int distance = 1; distance < size_; ++distance) {
    send(mine, shifted(rank_, distance));
    receive(all[shifted(rank_, -distance)], shifted(rank_, -distance));
  }
  schedule_.copy(mine, all[rank_]);
  schedule_.wait();
}

// Each rank keeps the blocks packed, from its own upwards, and doubles its stock in every round.
void Planner::allgather_by_bruck(const Buffer& mine, const Blocks& all) {
  const auto size_of_first = [&](int blocks) {
    std::size_t size = 0;
    for (int place = 0; place < blocks; ++place) size += all[shifted(rank_, place)].size();
    return size;
  };
  const Buffer packed = scratch_.bytes(all.total_size(size_));
  schedule_.require_exact_sizes();
  schedule_.copy(mine, slice(packed, 0, all[rank_].size()));
  for (int held = 1; held < size_; held *= 2) {
    const int moved = std::min(held, size_ - held);
    const std::size_t end = size_of_first(held);
    exchange(slice(packed, 0, size_of_first(moved)), shifted(rank_, -held),
             slice(packed, end, size_of_first(held + moved) - end), shifted(rank_, held));
  }
  std::size_t offset = 0;
  for (int place = 0; place < size_; ++place) {
    const Buffer block = all[shifted(rank_, place)];
    schedule_.copy(slice(packed, offset, block.size()), block);
    offset += block.size();
  }
  schedule_.wait();
}

// Passes every rank's block round the ring. `complete_rank` has them all already, and is sent nothing.
void Planner::circulate(const Blocks& all, int complete_rank) {
  const int next = shifted(rank_, 1);
  for (int round = 0; round < size_ - 1; ++round) {
    if (rank_ != complete_rank) receive(all[shifted(rank_, -round - 1)], shifted(rank_, -1));
    if (next != complete_rank) send(all[shifted(rank_, -round)], next);
    schedule_.wait();
  }
}

void Planner::alltoall() {
  if (call_.what == Collective::alltoall && !is_flat() &&
      call_.receive.first().size() <= tuning_.short_alltoall_block) {
    return alltoall_by_bruck();
  }
  schedule_.choose(few_bytes);
  call_.in_place ? alltoall_in_place() : alltoall_directly(call_.send, call_.receive, call_.receive[rank_]);
}

// The block that has `place` ranks to go makes one hop for each bit of that number.
void Planner::alltoall_by_bruck() {
  const std::size_t block = call_.receive.first().size();
  const Blocks held = slice(scratch_.bytes(size_ * block), 0, block);
  const Buffer outgoing = scratch_.bytes(size_ / 2 * block);
  const Buffer incoming = scratch_.bytes(size_ / 2 * block);
  schedule_.require_exact_sizes();
  for (int place = 0; place < size_; ++place) schedule_.copy(call_.send[shifted(rank_, place)], held[place]);
  for (int hop = 1; hop < size_; hop *= 2) {
    const auto for_each_hopping = [&](auto visit) {
      std::size_t offset = 0;
      for (int place = hop; place < size_; place = (place + 1) | hop, offset += block) visit(held[place], offset);
      return offset;
    };
    const std::size_t size = for_each_hopping(
        [&](const Buffer& kept, std::size_t offset) { schedule_.copy(kept, slice(outgoing, offset, block)); });
    exchange(slice(outgoing, 0, size), shifted(rank_, hop), slice(incoming, 0, size), shifted(rank_, -hop));
    for_each_hopping(
        [&](const Buffer& kept, std::size_t offset) { schedule_.copy(slice(incoming, offset, block), kept); });
  }
  for (int place = 0; place < size_; ++place) schedule_.copy(held[place], call_.receive[shifted(rank_, -place)]);
}

// In each round the ranks that add up to its number swap blocks, so one block of scratch memory is enough.
void Planner::alltoall_in_place() {
  std::size_t largest = 0;
  for (int rank = 0; rank < size_; ++rank) largest = std::max(largest, call_.receive[rank].size());
  const Buffer room = scratch_.bytes(largest);
  for (int round = 0; round < size_; ++round) {
    const int partner = shifted(round, -rank_);
    if (partner == rank_) continue;
    const Buffer block = call_.receive[partner];
    const Buffer outgoing = slice(room, 0, block.size());
    schedule_.copy(block, outgoing);
    exchange(outgoing, partner, block, partner);
  }
}

// This rank's block for itself goes to `own`.
void Planner::alltoall_directly(const Blocks& outgoing, const Blocks& incoming, const Buffer& own) {
  int first = 1;
  do {
    const int end = std::min(first + alltoall_window, size_);
    for (int distance = first; distance < end; ++distance) {
      const int from = shifted(rank_, -distance);
      receive(incoming[from], from);
    }
    for (int distance = first; distance < end; ++distance) {
      const int to = shifted(rank_, distance);
      send(outgoing[to], to);
    }
    if (first == 1) schedule_.copy(outgoing[rank_], own);
    schedule_.wait();
    first = end;
  } while (first < size_);
}

// Messages between two ranks match in order. Where both neighbours in a dimension are the same rank, it sends first
// to its lower side, which is this rank's upper side.
void Planner::exchange_with_neighbours() {
  const Neighbours& neighbours = *call_.neighbours;
  for (std::size_t turn = 0; turn < neighbours.sources.size(); ++turn) {
    const std::size_t index = neighbours.cartesian ? turn ^ 1 : turn;
    if (neighbours.sources[index] != proc_null) receive(call_.receive[index], neighbours.sources[index]);
  }
  const bool personal = call_.what == Collective::neighbour_alltoall;
  for (std::size_t index = 0; index < neighbours.destinations.size(); ++index) {
    const int to = neighbours.destinations[index];
    if (to != proc_null) send(call_.send[personal ? index : 0], to);
  }
}

}  // namespace weft::collective::basic
