#pragma once

#include <bit>

namespace weft::collective {

/// The bracketing that every reduction follows, whatever its algorithm, root or size, so that equal inputs give equal
/// bits. Operands stay in rank order. The lowest ranks pair up until a power of two of leaves is left, and the leaves
/// form a full binary tree: for 6 ranks, ((0 1) (2 3)) (4 5).
class ReductionTree {
 public:
  explicit ReductionTree(int ranks) noexcept
      : leaves_(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))), pairs_(ranks - leaves_) {}

  int leaves() const noexcept { return leaves_; }
  int height() const noexcept { return std::countr_zero(static_cast<unsigned>(leaves_)); }
  int leaf_of(int rank) const noexcept { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
  bool is_pair(int leaf) const noexcept { return leaf < pairs_; }
  int first_rank(int leaf) const noexcept { return is_pair(leaf) ? 2 * leaf : leaf + pairs_; }

  /// Reduces `operand(rank)` over all ranks in one place, by calls of `combine(left, right, out)` where `out` is never
  /// `left`. `spare(level)` is room for a partial result, for each level below height(). Returns `result`, which
  /// overlaps no operand, or the only operand if there is just one.
  template <class Place, class Operand, class Spare, class Combine>
  Place fold(const Place& result, Operand&& operand, Spare&& spare, Combine&& combine) const {
    const auto subtree = [&](const auto& self, int leaf, int level, const Place& out) -> Place {
      if (level > 0) {
        const Place right = self(self, leaf + (1 << (level - 1)), level - 1, out);
        const bool left_needs_room = level > 1 || is_pair(leaf);
        combine(self(self, leaf, level - 1, left_needs_room ? spare(level - 1) : out), right, out);
      } else if (is_pair(leaf)) {
        combine(operand(2 * leaf), operand(2 * leaf + 1), out);
      } else {
        return operand(first_rank(leaf));
      }
      return out;
    };
    return subtree(subtree, 0, height(), result);
  }

 private:
  int leaves_;
  int pairs_;
};

}  // namespace weft::collective
