// The reductions on a Board, which follow the ReductionTree.

#include <algorithm>
#include <bit>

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

constexpr std::size_t portion_size = 2_KiB;
constexpr std::size_t prefetch_distance = 4_KiB;

/// How many of the elements of `data` fit in `size` bytes, but at least one if there are any.
std::size_t elements_in(std::size_t size, const Buffer& data) noexcept {
  return data.size() <= size ? data.count : std::max<std::size_t>(size / data.type->size(), 1);
}

/// Rounds a piece of `data` down.
std::size_t whole_elements(std::size_t piece, const Buffer& data) noexcept {
  const std::size_t element = data.type->size();
  return piece - (std::has_single_bit(element) ? piece & (element - 1) : piece % element);
}

/// Packed bytes seen as elements like those of `model`, which is contiguous.
Buffer seen_as(const Buffer& model, const std::byte* packed) noexcept {
  return {datatype::displace(const_cast<std::byte*>(packed), -model.type->true_lower_bound()), model.count, model.type};
}

/// The same for a portion of a piece in another core's cache, which a kernel's loads alone would fetch slowly.
Buffer read_in_place(Bytes piece, std::size_t offset, const Buffer& model) noexcept {
  const std::size_t end = std::min(piece.size(), offset + prefetch_distance + model.size());
  for (std::size_t at = offset == 0 ? line_size : offset + prefetch_distance; at < end; at += line_size) {
    __builtin_prefetch(&piece[at]);
  }
  return seen_as(model, &piece[offset]);
}

}  // namespace

bool Streams::can_reduce(const datatype::Datatype& type) const noexcept {
  return type.size() > 0 && type.size() <= std::min(largest_piece_, Cut::smallest_piece);
}

void Streams::reduce(const Call& call, int root) {
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  const bool gets_result = root == everyone || root == rank_;
  if (root == everyone && size_ == 2 && reduce_by_swap(call)) return;
  const bool is_shared = size_ == 2 ? root == everyone && size * size_ >= shared_pair_allreduce_size
                                    : size * size_ >= (root == everyone ? shared_allreduce_size : shared_reduce_size);
  if (is_shared) return reduce_by_shares(call, root);
  const std::size_t piece = whole_elements(Cut{Audience::common}.piece(size), mine);
  const Giving giving =
      root == rank_ ? Giving(board_, size, piece) : Giving(board_, Audience::common, call.send, size, piece);
  gets_result ? fold(giving, mine, call.receive.first(), call) : only_give(giving);
}

bool Streams::reduce_by_swap(const Call& call) {
  const Buffer& mine = call.send.first();
  if (mine.size() > sizeof(Token::payload) || !mine.contiguous() || !call.op->is_predefined()) return false;
  const std::byte* swapped = board_.swap({mine.data(), mine.size()});
  if (swapped == nullptr) return false;
  const Buffer theirs = seen_as(mine, swapped);
  call.op->combine(rank_ == 0 ? mine : theirs, rank_ == 0 ? theirs : mine, call.receive.first());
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
  // What needs no unpacking is read where it lies, a little at a time so that what follows can be fetched meanwhile.
  const bool is_plain = mine.contiguous() && call.op->is_predefined();
  const std::size_t per_portion = is_plain ? elements_in(portion_size, mine) : per_piece;
  const ReductionTree tree(size_);
  // The tree has at most three neighbouring ranks' operands in use at a time.
  enum Room : std::uint8_t { operand_rooms = 4, own_room = operand_rooms, first_spare_room };
  const Buffer rooms = scratch_.like(slice(mine, 0, per_portion * (first_spare_room + tree.height())));

  const auto fold_portion = [&](std::uint32_t step, std::size_t first, std::size_t count, std::size_t piece_end) {
    const auto room = [&](int index) { return slice(rooms, index * per_portion, count); };
    const Buffer own = call.in_place ? room(own_room) : slice(mine, first, count);
    if (call.in_place) datatype::copy(slice(mine, first, count), own);
    const auto operand = [&](int writer) {
      if (writer == rank_) return own;
      const std::size_t element = mine.type->size();
      const Bytes piece{board_.read(writer, step).payload, (piece_end - step * per_piece) * element};
      const std::size_t offset = (first - step * per_piece) * element;
      if (is_plain) return read_in_place(piece, offset, own);
      datatype::unpack(room(writer % operand_rooms), 0, piece, datatype::Sharing::other_core);
      return room(writer % operand_rooms);
    };
    tree.fold(
        slice(result, first, count), operand, [&](int level) { return room(first_spare_room + level); },
        [&](const Buffer& left, const Buffer& right, const Buffer& out) { call.op->combine(left, right, out); });
  };

  board_.await_all(0);
  require_agreement(giving.size());
  std::size_t first = 0;
  for (std::uint32_t step = 0; first < mine.count; ++step) {
    if (step > 0) board_.finish_step(step - 1);
    giving.post_through(step + 1);
    const std::size_t end = std::min(first + per_piece, mine.count);
    for (; first < end; first = std::min(first + per_portion, end)) {
      fold_portion(step, first, std::min(per_portion, end - first), end);
    }
  }
  giving.post_rest();
}

// Unless all sizes are equal, every rank finds one that differs from its own, so all leave the call here.
void Streams::require_agreement(std::size_t size) {
  for (int writer = 0; writer < size_; ++writer) {
    const std::size_t theirs = writer == rank_ ? size : board_.read(writer, 0).size;
    if (theirs == size) continue;
    throw MpiError(theirs > size ? ErrorClass::truncate : ErrorClass::count,
                   "the ranks' counts disagree: rank {} reduces {} bytes, and this rank {}", writer, theirs, size);
  }
}

}  // namespace weft::collective::sm
