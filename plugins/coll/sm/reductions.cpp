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
constexpr std::size_t shared_pair_allreduce_size = 128_KiB;

constexpr std::size_t portion_size = 4_KiB;
constexpr std::size_t prefetch_distance = 8_KiB;

/// How many of the elements of `data` fit in `size` bytes, but at least one if there are any.
std::size_t elements_in(std::size_t size, const Buffer& data) noexcept {
  return data.size() <= size ? data.count : std::max<std::size_t>(size / data.type->size(), 1);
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

/// A piece lies in another core's cache, from which a kernel's loads alone would fetch it slowly.
void fetch_ahead(const std::byte* piece, std::size_t size, std::size_t offset) noexcept {
  const std::size_t end = std::min(size, offset + prefetch_distance + portion_size);
  for (std::size_t at = offset == 0 ? line_size : offset + prefetch_distance; at < end; at += line_size) {
    __builtin_prefetch(piece + at);
  }
}

}  // namespace

/// Reduces the pieces that the other ranks have posted with this rank's own. What needs no unpacking is read where it
/// lies, a portion at a time so that what follows can be fetched meanwhile.
class Streams::Folder {
 public:
  Folder(Streams& streams, const Buffer& mine, const Buffer& result, const Call& call, std::size_t per_piece)
      : streams_(streams),
        mine_(mine),
        result_(result),
        call_(call),
        tree_(streams.size_),
        kernel_(kernel_on_packed(mine, *call.op)),
        per_portion_(kernel_ != nullptr ? elements_in(portion_size, mine) : per_piece),
        rooms_(streams.scratch_.like(slice(mine, 0, per_portion_ * (first_spare_room + tree_.height())))) {}

  /// The pieces hold `count` elements from `first` on.
  void fold_pieces(std::size_t first, std::size_t count) {
    const std::size_t element = mine_.type->size();
    for (std::size_t done = 0; done < count; done += per_portion_) {
      const Buffer out = slice(result_, first + done, std::min(per_portion_, count - done));
      Buffer own = slice(mine_, first + done, out.count);
      if (call_.in_place) datatype::copy(std::exchange(own, room(own_room, out.count)), room(own_room, out.count));
      const auto operand = [&](int writer) {
        if (writer == streams_.rank_) return own.base;
        const std::byte* piece = streams_.pieces_[writer];
        if (kernel_ == nullptr) return unpacked({piece, out.size()}, writer, out.count);
        fetch_ahead(piece, count * element, done * element);
        return const_cast<std::byte*>(piece) + done * element;
      };
      tree_.fold(
          out.base, operand, [&](int level) { return room(first_spare_room + level, out.count).base; },
          [&](std::byte* left, std::byte* right, std::byte* into) { combine(left, right, into, out.count); });
    }
  }

 private:
  /// The tree has at most three neighbouring ranks' operands in use at a time.
  enum Room : std::uint8_t { operand_rooms = 4, own_room = operand_rooms, first_spare_room };

  Buffer room(int index, std::size_t count) const noexcept { return slice(rooms_, index * per_portion_, count); }

  std::byte* unpacked(Bytes piece, int writer, std::size_t count) const noexcept {
    const Buffer operand = room(writer % operand_rooms, count);
    datatype::unpack(operand, 0, piece, datatype::Sharing::other_core);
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
  std::size_t per_portion_;
  Buffer rooms_;
};

bool Streams::can_reduce(const datatype::Datatype& type) const noexcept {
  return type.size() > 0 && type.size() <= std::min(largest_piece_, Cut::smallest_piece);
}

void Streams::reduce(const Call& call, int root) {
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  const bool gets_result = root == everyone || root == rank_;
  if (root == everyone && size_ == 2 && reduce_by_trade(call)) return;
  const bool is_shared = size_ == 2 ? root == everyone && size * size_ >= shared_pair_allreduce_size
                                    : size * size_ >= (root == everyone ? shared_allreduce_size : shared_reduce_size);
  if (is_shared) return reduce_by_shares(call, root);
  const std::size_t piece = whole_elements(Cut{Audience::common}.piece(size), mine);
  const Giving giving =
      root == rank_ ? Giving(board_, size, piece) : Giving(board_, Audience::common, call.send, size, piece);
  gets_result ? fold(giving, mine, call.receive.first(), call) : only_give(giving);
}

bool Streams::reduce_by_trade(const Call& call) {
  const Buffer& mine = call.send.first();
  const datatype::ReductionKernel kernel = kernel_on_packed(mine, *call.op);
  const std::size_t size = mine.size();
  if (size > sizeof(Token::payload) || kernel == nullptr) return false;
  std::array<std::uint64_t, 2> operands{};
  auto* bytes = reinterpret_cast<std::byte*>(operands.data());
  std::uint64_t own = 0;
  copy_bytes(reinterpret_cast<std::byte*>(&own), mine.base, std::min(size, sizeof own));
  const std::optional<std::uint64_t> theirs = board_.trade(own, static_cast<std::uint32_t>(size));
  if (!theirs) return false;
  operands[rank_] = own;
  operands[rank_ ^ 1] = *theirs;
  kernel(bytes, bytes + sizeof own, call.receive.first().base, mine.count);
  return true;
}

void Streams::reduce_by_shares(const Call& call, int root) {
  const auto shares_of = [&](const Buffer& whole) {
    shares_.clear();
    for (int rank = 0; rank < size_; ++rank) shares_.push_back(share(whole, rank, size_));
    return Blocks(shares_);
  };
  const bool gets_result = root == everyone || root == rank_;
  const Buffer& result = call.receive.first();
  const Blocks operands = shares_of(call.send.first());
  const Buffer own = gets_result ? share(result, rank_, size_) : scratch_.like(operands[rank_]);
  reduce_scatter(operands, own, call);
  gather(own, gets_result ? shares_of(result) : Blocks(), root);
}

void Streams::reduce_scatter(const Blocks& operands, const Buffer& result, const Call& call) {
  const std::size_t size = operands.total_size(size_);
  const std::size_t piece = whole_elements(Cut{Audience::known, largest_piece_}.piece(size / size_), result);
  fold(Giving(board_, Audience::known, operands, size, piece), operands[rank_], result, call);
}

// Reduces `mine` with what every other rank gives this one. In place, each piece of the result overwrites only
// operands that have been posted or used.
void Streams::fold(Giving giving, const Buffer& mine, const Buffer& result, const Call& call) {
  const Turn turn(board_);
  giving.post_through(1);

  const std::size_t per_piece = elements_in(giving.piece(), mine);
  Folder folder(*this, mine, result, call, per_piece);

  board_.await_all(0);
  for (std::uint32_t step = 0;; board_.finish_step(step++)) {
    giving.post_through(step + 1);
    collect_pieces(step, giving.size());
    const std::size_t first = step * per_piece;
    folder.fold_pieces(first, std::min(per_piece, mine.count - first));
    if (first + per_piece >= mine.count) break;
  }
  giving.post_rest();
}

// Unless all sizes are equal, every rank finds one that differs from its own, so all leave the call at its first step.
void Streams::collect_pieces(std::uint32_t step, std::size_t size) {
  for (int writer = 0; writer < size_; ++writer) {
    if (writer == rank_) continue;
    const Board::Post post = board_.read(writer, step);
    if (post.size != size) {
      throw MpiError(post.size > size ? ErrorClass::truncate : ErrorClass::count,
                     "the ranks' counts disagree: rank {} reduces {} bytes, and this rank {}", writer, post.size, size);
    }
    pieces_[writer] = post.payload;
  }
}

}  // namespace weft::collective::sm
