// The reductions on a Board, which follow the ReductionTree.

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include <weft/collective/reduction_tree.hpp>

#include "streams.hpp"

namespace weft::collective::sm {
namespace {

using Audience = Cut::Audience;

/// Once all ranks' operands together are this large, each rank reduces only a share of them.
constexpr std::size_t shared_allreduce_size = 32_KiB;
constexpr std::size_t shared_reduce_size = 512_KiB;
/// Two ranks read no less that way, and gain only when the arithmetic outweighs a second wait.
constexpr std::size_t shared_pair_allreduce_size = 1_MiB;

constexpr std::size_t share_per_round = 256_KiB;

/// How many of the elements of `data` fit in `size` bytes, but at least one if there are any.
std::size_t count_within(std::size_t size, const Buffer& data) noexcept {
  return data.size() <= size ? data.count : count_fitting(size, *data.type);
}

/// Rounds a piece of `data` down.
std::size_t whole_elements(std::size_t piece, const Buffer& data) noexcept {
  const std::size_t element = data.type->size();
  return piece - (std::has_single_bit(element) ? piece & (element - 1) : piece % element);
}

/// The kernel that can reduce the packed form of `data` just as it is, or null.
datatype::ReductionKernel kernel_on_packed(const Buffer& data, const Op& op) noexcept {
  return data.contiguous() ? op.kernel_on(*data.type) : nullptr;
}

void require_same_size(int writer, std::size_t theirs, std::size_t own) {
  if (theirs == own) return;
  throw MpiError(theirs > own ? ErrorClass::truncate : ErrorClass::count,
                 "the ranks' counts disagree: rank {} reduces {} bytes, and this rank {}", writer, theirs, own);
}

}  // namespace

/// Reduces the pieces that the other ranks have posted with this rank's own. What needs no unpacking is read where it
/// lies.
class Streams::Folder {
 public:
  Folder(Streams& streams, const Buffer& mine, const Buffer& result, const Call& call, std::size_t per_piece)
      : streams_(streams),
        mine_(mine),
        result_(result),
        call_(call),
        tree_(streams.size_),
        kernel_(kernel_on_packed(mine, *call.op)),
        per_piece_(per_piece),
        rooms_(streams.scratch_.like(slice(mine, 0, per_piece_ * (first_spare_room + tree_.height())))) {}

  /// The pieces hold `count` elements from `first` on.
  void fold_pieces(std::size_t first, std::size_t count) {
    const Buffer out = slice(result_, first, count);
    Buffer own = slice(mine_, first, count);
    if (call_.in_place) datatype::copy(std::exchange(own, room(own_room, count)), room(own_room, count));
    const auto operand = [&](int writer) {
      if (writer == streams_.rank_) return own.base;
      const std::byte* piece = streams_.pieces_[writer].payload;
      return kernel_ != nullptr ? const_cast<std::byte*>(piece) : unpacked({piece, out.size()}, writer, count);
    };
    tree_.fold(
        out.base, operand, [&](int level) { return room(first_spare_room + level, count).base; },
        [&](std::byte* left, std::byte* right, std::byte* into) { combine(left, right, into, count); });
    for (int writer = 0; writer < streams_.size_; ++writer) {
      if (writer != streams_.rank_) claim_lines(streams_.pieces_[writer].spent(0, out.size()));
    }
  }

 private:
  /// The tree has at most three neighbouring ranks' operands in use at a time.
  enum Room : std::uint8_t { operand_rooms = 4, own_room = operand_rooms, first_spare_room };

  Buffer room(int index, std::size_t count) const noexcept { return slice(rooms_, index * per_piece_, count); }

  std::byte* unpacked(Bytes piece, int writer, std::size_t count) const noexcept {
    const Buffer operand = room(writer % operand_rooms, count);
    datatype::unpack(operand, 0, piece, Sharing::other_core);
    return operand.base;
  }

  void combine(std::byte* left, std::byte* right, std::byte* out, std::size_t count) const {
    if (kernel_ != nullptr) return kernel_(left, right, out, count);
    call_.op->combine({left, count, mine_.type}, {right, count, mine_.type}, {out, count, mine_.type});
  }

  Streams& streams_;
  const Buffer& mine_;
  const Buffer& result_;
  const Call& call_;
  ReductionTree tree_;
  datatype::ReductionKernel kernel_;
  std::size_t per_piece_;
  Buffer rooms_;
};

bool Streams::can_reduce(const datatype::Datatype& type) const noexcept {
  return type.size() > 0 && type.size() <= std::min(largest_piece_, Cut::smallest_limit) / 2;
}

void Streams::reduce(const Call& call, int root) {
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  const bool gets_result = root == everyone || root == rank_;
  if (const datatype::ReductionKernel kernel = size <= Note::room ? kernel_on_packed(mine, *call.op) : nullptr) {
    if (root != everyone || size_ != 2 || !reduce_by_trade(call, kernel)) reduce_in_notes(call, kernel, gets_result);
    return;
  }
  const bool is_shared = size_ == 2 ? root == everyone && size * size_ >= shared_pair_allreduce_size
                                    : size * size_ >= (root == everyone ? shared_allreduce_size : shared_reduce_size);
  if (is_shared) return reduce_by_shares(call, root);
  const std::size_t piece = whole_elements(cut(Audience::common).piece(size), mine);
  Giving giving =
      root == rank_ ? Giving(board_, size, piece) : Giving(board_, Audience::common, call.send, size, piece);
  if (!call.in_place) giving.lend_to(root, is_mutual_);
  gets_result ? fold(giving, mine, call.receive.first(), call) : only_give(giving);
}

bool Streams::reduce_by_trade(const Call& call, datatype::ReductionKernel kernel) {
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  if (size > sizeof(Token::payload)) return false;
  std::array<std::uint64_t, 2> operands{};
  auto* bytes = reinterpret_cast<std::byte*>(operands.data());
  std::uint64_t own = 0;
  copy_bytes(reinterpret_cast<std::byte*>(&own), mine.base, std::min(size, sizeof own));
  const std::optional<std::uint64_t> theirs = board_.trade(own, static_cast<std::uint8_t>(size));
  if (!theirs) return false;
  operands[rank_] = own;
  operands[rank_ ^ 1] = *theirs;
  kernel(bytes, bytes + sizeof own, call.receive.first().base, mine.count);
  return true;
}

// The other ranks see the same notes as from fold(), which they may be using.
void Streams::reduce_in_notes(const Call& call, datatype::ReductionKernel kernel, bool gets_result) {
  const Turn turn(board_);
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  copy_bytes(board_.reserve(0, size), mine.base, size);
  board_.publish(0, size, 0);
  if (!gets_result) return;

  // The first holds this rank's operand, since the result may overwrite it and the readers have the note's line.
  std::array<std::array<std::byte, Note::room>, 1 + std::bit_width(unsigned{max_ranks})> rooms;
  copy_bytes(rooms[0].data(), mine.base, size);
  pieces_[rank_].payload = rooms[0].data();
  board_.await_all(0);
  collect_pieces(0, Giving(board_, size), size);
  ReductionTree(size_).fold(
      call.receive.first().base, [&](int writer) { return const_cast<std::byte*>(pieces_[writer].payload); },
      [&](int level) { return rooms[1 + level].data(); },
      [&](std::byte* left, std::byte* right, std::byte* out) { kernel(left, right, out, mine.count); });
}

// A round at a time, so that a share of the result is still in the cache when it is given.
void Streams::reduce_by_shares(const Call& call, int root) {
  const auto shares_of = [&](const Buffer& round) {
    shares_.clear();
    for (int rank = 0; rank < size_; ++rank) shares_.push_back(share(round, rank, size_));
    return Blocks(shares_);
  };
  const Buffer& mine = call.send.first();
  const bool gets_result = root == everyone || root == rank_;
  const std::size_t per_round = count_within(share_per_round * size_, mine);
  for (std::size_t first = 0; first < mine.count; first += per_round) {
    const std::size_t count = std::min(per_round, mine.count - first);
    const Blocks operands = shares_of(slice(mine, first, count));
    const Buffer result = gets_result ? slice(call.receive.first(), first, count) : Buffer{};
    const Buffer own = gets_result ? share(result, rank_, size_) : scratch_.like(operands[rank_]);
    fold(give_operands(operands, mine.size(), operands.first().size()).lend_to(everyone, is_mutual_), operands[rank_],
         own, call);
    const Blocks reduced = own;
    Giving giving = give(Audience::common, reduced);
    gather(giving, own, gets_result ? shares_of(result) : Blocks(), root);
    scratch_.clear();
  }
}

void Streams::reduce_scatter(const Call& call) {
  const std::size_t size = call.send.total_size(size_);
  Giving giving = give_operands(call.send, size, size / size_);
  fold(call.in_place ? giving : giving.lend_to(everyone, is_mutual_), call.send[rank_], call.receive.first(), call);
}

Giving Streams::give_operands(const Blocks& operands, std::size_t size, std::size_t typical_block) const noexcept {
  const std::size_t piece = whole_elements(cut(Audience::known).piece(typical_block), operands.first());
  return {board_, Audience::known, operands, size, piece};
}

// Reduces `mine` with what every other rank gives this one. In place, each piece of the result overwrites only
// operands that have been posted or used.
void Streams::fold(Giving& giving, const Buffer& mine, const Buffer& result, const Call& call) {
  const Turn turn(board_);
  giving.post_through(1);

  const std::size_t per_piece = count_within(giving.piece(), mine);
  Folder folder(*this, mine, result, call, per_piece);

  board_.await_all(0);
  for (std::uint32_t step = 0;; board_.finish_step(step++)) {
    giving.post_through(step + 1);
    collect_pieces(step, giving, mine.size());
    const std::size_t first = step * per_piece;
    if (mine.count > 0) folder.fold_pieces(first, std::min(per_piece, mine.count - first));
    if (first + per_piece >= mine.count) break;
  }
  giving.finish();
}

// Unless all sizes are equal, every rank finds one that differs from its own, so all leave the call at its first step.
void Streams::collect_pieces(std::uint32_t step, const Giving& giving, std::size_t own_size) {
  for (int writer = 0; writer < size_; ++writer) {
    if (writer == rank_) continue;
    Board::Post& post = pieces_[writer];
    if (step > 0 && post.lent) {
      post.payload += giving.piece();
      continue;
    }
    post = board_.read(writer, step);
    require_same_size(writer, post.size, giving.size());
    if (post.lent) {
      const Bytes lent = borrower_.borrow(post.payload);
      require_same_size(writer, lent.size(), own_size);
      post.payload = lent.data();
    }
  }
}

}  // namespace weft::collective::sm
