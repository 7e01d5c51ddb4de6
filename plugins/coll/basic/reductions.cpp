// The reductions within one group. All but the scans follow the ReductionTree.

#include <algorithm>
#include <bit>
#include <vector>

#include <weft/collective/reduction_tree.hpp>

#include "planner.hpp"

namespace weft::collective::basic {

/// One rank's running result on its way up the ReductionTree, and the ways for leaves to combine theirs.
class Planner::Partial {
 public:
  Partial(Planner& planner, const Buffer& mine, const Buffer& result, int root)
      : planner_(planner),
        schedule_(planner.schedule_),
        tree_(planner.size_),
        root_(root),
        leaf_(tree_.leaf_of(planner.rank_)),
        value_(mine),
        result_(root == everyone || root == planner.rank_ ? result : Buffer{}) {}

  /// Runs `among_leaves` on the rank that speaks for its leaf, after it has taken in its twin's operand.
  void reduce(void (Partial::*among_leaves)()) {
    const int rank = planner_.rank_;
    if (!tree_.is_pair(leaf_)) return (this->*among_leaves)();
    const int twin = rank ^ 1;
    if (speaker(leaf_) != rank) {
      planner_.send(value_, twin);
      schedule_.wait();
      if (root_ == everyone) planner_.receive(result_, twin);
    } else {
      planner_.receive(incoming(value_.count), twin);
      absorb(twin, 0, value_.count);
      (this->*among_leaves)();
      if (root_ == everyone) planner_.send(result_, twin);
    }
    schedule_.wait();
  }

  /// Recursive doubling, or a binomial tree towards a root: the fewest rounds.
  void combine_whole() {
    for (int distance = 1; distance < tree_.leaves(); distance *= 2) {
      const int partner = speaker(leaf_ ^ distance);
      if (gives(distance)) planner_.send(value_, partner);
      if (!takes(distance)) return schedule_.wait();
      planner_.receive(incoming(value_.count), partner);
      absorb(partner, 0, value_.count);
    }
  }

  /// Rabenseifner's recursive halving and its reverse: each leaf moves the data twice, and reduces only a part.
  void combine_by_halves() { halve(1, 0, value_.count); }

 private:
  /// Returns whether this rank has the results for the range, rather than having passed them towards the root.
  bool halve(int distance, std::size_t offset, std::size_t count) {
    if (distance == tree_.leaves()) return true;
    const int partner = speaker(leaf_ ^ distance);
    const bool upper = (leaf_ & distance) != 0;
    const std::size_t kept_count = upper ? count - count / 2 : count / 2;
    const std::size_t kept = upper ? offset + count / 2 : offset;
    const std::size_t given = upper ? offset : offset + kept_count;

    // Operands arrive in the result while it has room, which leaves less memory to pass through the caches.
    if (is_result_vacant()) incoming_ = slice(result_, kept, kept_count);
    planner_.receive(incoming(kept_count), partner);
    planner_.send(slice(value_, given, count - kept_count), partner);
    absorb(partner, kept, kept_count);
    if (distance == 1) incoming_ = slice(result_, given, count - kept_count);
    if (!halve(2 * distance, kept, kept_count)) return false;
    if (takes(distance)) planner_.receive(slice(result_, given, count - kept_count), partner);
    if (gives(distance)) planner_.send(slice(result_, kept, kept_count), partner);
    schedule_.wait();
    return takes(distance);
  }

  int speaker(int leaf) const noexcept {
    const bool has_root = root_ != everyone && tree_.leaf_of(root_) == leaf;
    return has_root ? root_ : tree_.first_rank(leaf + 1) - 1;
  }
  bool is_on_side_of_root(int distance) const noexcept { return ((leaf_ ^ tree_.leaf_of(root_)) & distance) == 0; }
  bool gives(int distance) const noexcept { return root_ == everyone || !is_on_side_of_root(distance); }
  bool takes(int distance) const noexcept { return root_ == everyone || is_on_side_of_root(distance); }

  /// A program's function would overwrite this rank's own operand, if the other lay where the result goes.
  bool is_result_vacant() const noexcept {
    return result_.type != nullptr && result_.base != value_.base && !schedule_.calls_program();
  }

  /// Room for a partner's operand. No call asks for more than the first.
  Buffer incoming(std::size_t count) {
    if (incoming_.type == nullptr) incoming_ = planner_.scratch_.like(slice(value_, 0, count));
    return slice(incoming_, 0, count);
  }

  /// Waits for the operand from `partner`, and combines it with this range of the value.
  void absorb(int partner, std::size_t offset, std::size_t count) {
    if (result_.type == nullptr) result_ = planner_.scratch_.like(value_);
    const Buffer own = slice(value_, offset, count);
    const Buffer theirs = incoming(count);
    const bool own_is_left = planner_.rank_ < partner;
    schedule_.wait();
    schedule_.combine(own_is_left ? own : theirs, own_is_left ? theirs : own, slice(result_, offset, count));
    value_ = result_;
  }

  Planner& planner_;
  Schedule& schedule_;
  ReductionTree tree_;
  int root_;
  int leaf_;
  Buffer value_;
  Buffer result_;
  Buffer incoming_{};
};

void Planner::reduce(const Buffer& mine, const Buffer& result, int root) {
  schedule_.require_exact_sizes();
  if (size_ == 1) {
    schedule_.copy(mine, result);
  } else if (!tuning_.is_long_reduction(mine, size_)) {
    Partial(*this, mine, result, root).reduce(&Partial::combine_whole);
  } else if (std::has_single_bit(static_cast<unsigned>(size_)) ||
             (!is_flat() && mine.size() / size_ < tuning_.long_block)) {
    schedule_.choose(by_halves);
    Partial(*this, mine, result, root).reduce(&Partial::combine_by_halves);
  } else {
    schedule_.choose(by_shares);
    reduce_by_shares(mine, result, root);
  }
}

// Spreads the work evenly where halving would leave one rank of each pair idle.
void Planner::reduce_by_shares(const Buffer& mine, const Buffer& result, int root) {
  const std::vector<Buffer> operands = shares_of(mine);
  const bool gets_result = root == everyone || root == rank_;
  const std::vector<Buffer> results = gets_result ? shares_of(result) : std::vector<Buffer>{};
  const Buffer own = gets_result ? results[rank_] : scratch_.like(operands[rank_]);
  reduce_scatter_directly(Blocks(operands), own);
  if (root == everyone) {
    allgather_long(own, Blocks(results));
  } else {
    gather_directly(own, Blocks(results), root);
  }
}

void Planner::reduce_scatter() {
  const Buffer whole = call_.send.joined(size_);
  if (is_flat() || whole.size() / size_ > tuning_.short_block ||
      (!has_ring() && tuning_.is_long_reduction(whole, size_))) {
    schedule_.choose(few_bytes);
    return reduce_scatter_directly(call_.send, call_.receive.first());
  }
  const Buffer reduced = scratch_.like(whole);
  reduce(whole, reduced, everyone);
  schedule_.copy(slice(reduced, call_.send.joined(rank_).count, call_.send[rank_].count), call_.receive.first());
}

// Each rank collects every operand of its own block, a piece at a time, so that they are still in the cache when they
// are reduced. A block ends with a piece that is not full, so ranks that disagree on its count meet a wrong size first.
void Planner::reduce_scatter_directly(const Blocks& mine, const Buffer& result) {
  constexpr std::size_t line = 64;  // a piece has one to spare, or blocks of 2^n bytes would end with an empty one
  const std::size_t piece_size = (std::max(tuning_.reduction_round / size_, tuning_.long_block) / line + 1) * line;
  const std::size_t piece = count_fitting(piece_size, *result.type);
  const Buffer model = slice(result, 0, std::min(piece, result.count));
  const Buffer rooms = scratch_.like(slice(model, 0, model.count * (size_ + ReductionTree(size_).height())));
  std::size_t longest = 0;
  for (int rank = 0; rank < size_; ++rank) longest = std::max(longest, mine[rank].count);
  schedule_.allow_no_wrong_size();
  if (longest < piece) return fold_own_block(mine, result, slice(rooms, 0, result.count));

  std::vector<Buffer> pieces(size_);
  for (std::size_t first = 0; first <= longest; first += piece) {
    const auto piece_of = [&](const Buffer& block) {
      return first <= block.count ? clipped_slice(block, first, piece) : Buffer{};
    };
    for (int rank = 0; rank < size_; ++rank) pieces[rank] = piece_of(mine[rank]);
    if (const Buffer reduced = piece_of(result); reduced.type != nullptr) {
      fold_own_block(Blocks(pieces), reduced, slice(rooms, 0, reduced.count));
    } else {
      scatter_directly(Blocks(pieces), {}, rank_);
    }
  }
}

// There is a room for each rank's operand, and then for each level of the tree. In place, `result` overwrites only
// operands that have been sent.
void Planner::fold_own_block(const Blocks& mine, const Buffer& result, const Blocks& rooms) {
  const Buffer own = call_.in_place ? rooms[rank_] : mine[rank_];
  alltoall_directly(mine, rooms, own);
  const Buffer folded = ReductionTree(size_).fold(
      result, [&](int rank) { return rank == rank_ ? own : rooms[rank]; },
      [&](int level) { return rooms[size_ + level]; },
      [&](const Buffer& left, const Buffer& right, const Buffer& out) { schedule_.combine(left, right, out); });
  schedule_.copy(folded, result);
}

// Among the ranks from `first_rank` on. In each round a rank's result comes to cover twice as many below it.
void Planner::scan(const Buffer& mine, const Buffer& result, int first_rank) {
  const Buffer incoming = rank_ > first_rank ? scratch_.like(mine) : Buffer{};
  Buffer value = mine;
  schedule_.require_exact_sizes();
  for (int distance = 1; distance < size_ - first_rank; distance *= 2) {
    if (rank_ + distance < size_) send(value, rank_ + distance);
    if (rank_ - distance < first_rank) continue;
    receive(incoming, rank_ - distance);
    schedule_.wait();
    schedule_.combine(incoming, value, result);
    value = result;
  }
  schedule_.copy(value, result);
}

// Every operand moves up by one rank, and then it is a scan.
void Planner::exscan(const Buffer& mine, const Buffer& result) {
  if (rank_ + 1 < size_) send(mine, rank_ + 1);
  if (rank_ == 0) return;
  const Buffer below = call_.in_place ? scratch_.like(mine) : result;
  receive(below, rank_ - 1);
  schedule_.wait();
  scan(below, result, 1);
}

}  // namespace weft::collective::basic
