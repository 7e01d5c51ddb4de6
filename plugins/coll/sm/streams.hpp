#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/collective/call.hpp>
#include <weft/collective/scratch.hpp>

#include "giving.hpp"

namespace weft::collective::sm {

/// The collectives on a Board. In each, a rank streams what it gives through its ring, a piece in each step, while it
/// reads the pieces that it takes. Short data makes one step, so a rank waits at most once.
class Streams {
 public:
  explicit Streams(Board& board)
      : board_(board),
        rank_(board.rank()),
        size_(board.size()),
        largest_piece_(Cut::largest_piece(size_)),
        has_more_(size_),
        pieces_(size_) {}

  /// The most ranks whose pieces fit in one post.
  static constexpr int max_ranks = largest_post / 256;

  /// Returns false for a call that is better left to messages.
  bool run(const Call& call);
  bool sit_out(const Call& call);
  /// Of any call that is not empty, whoever runs it.
  void hear_of(const Call& call) noexcept;

 private:
  /// The ranks that this one reads from.
  struct Writers {
    int first = 0;
    int end = 0;
    Buffer own{};  ///< What this rank gives itself, if they are all the ranks.
  };

  bool takes(const Call& call) const noexcept;
  void barrier();
  /// A broadcast or a scatter.
  void spread(const Call& call, Cut::Audience audience);
  void gather(const Call& call, int root);
  void gather(Giving& giving, const Buffer& mine, const Blocks& all, int root);
  void alltoall(const Call& call, Cut::Audience audience);
  void only_give(Giving& giving);
  /// `place(writer)` is the buffer for a writer's data.
  template <class Place>
  void move(Giving& giving, Cut::Audience audience, const Writers& writers, Place place);
  Cut cut(Cut::Audience audience) const noexcept { return {audience, largest_piece_, is_mutual_}; }
  Giving give(Cut::Audience audience, const Blocks& blocks) const noexcept;

  // reductions.cpp
  class Folder;
  bool can_reduce(const datatype::Datatype& type) const noexcept;
  void reduce(const Call& call, int root);
  bool reduce_by_trade(const Call& call, datatype::ReductionKernel kernel);
  void reduce_in_notes(const Call& call, datatype::ReductionKernel kernel, bool gets_result);
  void reduce_by_shares(const Call& call, int root);
  void reduce_scatter(const Call& call);
  Giving give_operands(const Blocks& operands, std::size_t size, std::size_t typical_block) const noexcept;
  void fold(Giving& giving, const Buffer& mine, const Buffer& result, const Call& call);
  void collect_pieces(std::uint32_t step, const Giving& giving, std::size_t own_size);

  Board& board_;
  int rank_;
  int size_;
  std::size_t largest_piece_;
  std::vector<std::uint8_t> has_more_;  // whether each writer has another piece for this rank
  std::vector<Board::Post> pieces_;     // each writer's in this step of a reduction
  std::vector<Buffer> shares_;
  bool is_mutual_ = false;                 // of the present call
  bool is_sparse_ = false;                 // likewise
  int last_source_ = 0;                    // the root of the last broadcast or scatter
  bool has_left_barrier_ = false;          // on a crowded host, and has made no call since
  bool is_awaited_after_barrier_ = false;  // as the root of a broadcast or scatter, the last time
  Borrower borrower_;
  Scratch scratch_;
};

}  // namespace weft::collective::sm
