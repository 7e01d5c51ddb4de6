#include <algorithm>
#include <bit>
#include <optional>

#include <weft/collective/reduction_tree.hpp>

#include "streams.hpp"

namespace weft::collective::sm {
namespace {

using Audience = Cut::Audience;

/// Once all ranks' operands together are this large, each rank reduces only a share of them.
constexpr std::size_t shared_allreduce_size = 32_KiB;
constexpr std::size_t shared_reduce_size = 512_KiB;
/// A longer operand is copied first, since memcpy fetches from another core's cache faster than a kernel's loads do.
constexpr std::size_t largest_read_in_place = 2_KiB;

/// Rounds a piece of `data` down.
std::size_t whole_elements(std::size_t piece, const Buffer& data) noexcept {
  const std::size_t element = data.type->size();
  return piece - (std::has_single_bit(element) ? piece & (element - 1) : piece % element);
}

/// Packed bytes seen as elements like those of `model`, which is contiguous.
Buffer at(const std::byte* packed, const Buffer& model) noexcept {
  return {datatype::displace(const_cast<std::byte*>(packed), -model.type->true_lower_bound()), model.count, model.type};
}

MpiError truncation(int writer, const Buffer& room) {
  return {ErrorClass::truncate, "the ranks' counts disagree: rank {} sent more than the {} bytes due", writer,
          room.size()};
}

/// Ends this rank's part in a call however that is left, so that the next call finds all ranks in step.
class Turn {
 public:
  explicit Turn(Board& board) noexcept : board_(board) {}
  ~Turn() { board_.finish_call(); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  Board& board_;
};

}  // namespace

bool Streams::run(const Call& call) {
  switch (call.what) {
    case Collective::barrier:
      barrier();
      break;
    case Collective::bcast:
      bcast(call.send, call.root);
      break;
    case Collective::gather:
    case Collective::gatherv:
      gather(call.send, call.receive, call.root);
      break;
    case Collective::allgather:
    case Collective::allgatherv:
      gather(call.send, call.receive, everyone);
      break;
    case Collective::scatter:
    case Collective::scatterv:
      scatter(call.send, call.receive.first(), call.root,
              call.what == Collective::scatter ? Audience::equal : Audience::varied);
      break;
    case Collective::alltoall:
    case Collective::alltoallv:
      alltoall(call, call.what == Collective::alltoall ? Audience::equal : Audience::varied);
      break;
    case Collective::reduce:
    case Collective::allreduce:
      if (!can_reduce(*call.send.first().type)) return false;
      reduce(call, call.what == Collective::reduce ? call.root : everyone);
      break;
    case Collective::reduce_scatter:
      if (!can_reduce(*call.send.first().type)) return false;
      reduce_scatter(call.send, call.receive.first(), call);
      break;
    default:
      return false;
  }
  scratch_.clear();
  progress::flush();
  return true;
}

void Streams::barrier() {
  const Turn turn(board_);
  board_.reserve(0, 0);
  board_.publish(0, 0, 0);
  board_.await_all(0);
}

Giving Streams::give(Audience audience, const Blocks& blocks) const noexcept {
  const std::size_t size = blocks.first().size();
  return {board_, audience, blocks, size, Cut{audience, largest_piece_}.piece(size)};
}

void Streams::bcast(const Blocks& data, int root) {
  if (rank_ == root) return only_give(give(Audience::common, data));
  move(Giving(board_), Audience::common, {root, root + 1}, [&](int /*writer*/) { return data.first(); });
}

void Streams::gather(const Blocks& mine, const Blocks& all, int root) {
  if (root != everyone && root != rank_) return only_give(give(Audience::common, mine));
  move(root == everyone ? give(Audience::common, mine) : Giving(board_), Audience::common, {0, size_, mine.first()},
       [&](int writer) { return all[writer]; });
}

void Streams::scatter(const Blocks& all, const Buffer& mine, int root, Audience audience) {
  if (rank_ != root) return move(Giving(board_), audience, {root, root + 1}, [&](int /*writer*/) { return mine; });
  only_give(give(audience, all));
  if (!copy_block(all[root], mine)) throw truncation(root, mine);
}

// In place too, since a piece is posted before the one that replaces it is read.
void Streams::alltoall(const Call& call, Audience audience) {
  move(give(audience, call.send), audience, {0, size_, call.send[rank_]},
       [&](int writer) { return call.receive[writer]; });
}

void Streams::only_give(Giving giving) {
  const Turn turn(board_);
  giving.post_rest();
}

// A reader follows the writer's size, whatever its own, so ranks that disagree stay in step.
template <class Place>
void Streams::move(Giving giving, Audience audience, const Writers& writers, Place place) {
  const Turn turn(board_);
  const Cut cut{audience, largest_piece_};
  const std::size_t label = audience == Audience::varied ? Cut::label_size : 0;
  const bool from_all = writers.end - writers.first == size_;
  // In a sparse all-to-all, a rank waits only for those that it expects something from.
  const bool sparse = from_all && audience == Audience::varied;
  std::optional<int> overlong;

  giving.post_through(1);
  if (from_all && !copy_block(writers.own, place(rank_))) overlong = rank_;
  if (from_all && !sparse) board_.await_all(0);
  for (std::uint32_t step = 0;; board_.finish_step(step++)) {
    giving.post_through(step + 1);
    bool more = false;
    for (int writer = writers.first; writer < writers.end; ++writer) {
      if (writer == rank_ || (step > 0 && has_more_[writer] == 0)) continue;
      has_more_[writer] = 0;
      const Buffer block = place(writer);
      if (sparse && block.size() == 0) continue;
      const Board::Post post = board_.read(writer, step);
      const std::size_t given = label > 0 ? load<std::uint64_t>(post.payload) : post.size;
      const std::size_t piece = cut.piece(given);
      const std::size_t left = std::min(given, block.size()) - step * piece;
      datatype::unpack(block, step * piece, {post.payload + label, std::min(piece, left)});
      if (given > block.size()) overlong = writer;
      if (left > piece) has_more_[writer] = 1, more = true;
    }
    if (!more) break;
  }
  giving.post_rest();
  if (overlong) throw truncation(*overlong, place(*overlong));
}

bool Streams::can_reduce(const datatype::Datatype& type) const noexcept {
  return type.size() > 0 && type.size() <= std::min(largest_piece_, Cut::smallest_piece);
}

void Streams::reduce(const Call& call, int root) {
  const Buffer& mine = call.send.first();
  const std::size_t size = mine.size();
  const bool gets_result = root == everyone || root == rank_;
  if (size_ > 2 && size * size_ >= (root == everyone ? shared_allreduce_size : shared_reduce_size)) {
    return reduce_by_shares(call, root);
  }
  const std::size_t piece = whole_elements(Cut{Audience::common}.piece(size), mine);
  const Giving giving =
      root == rank_ ? Giving(board_, size, piece) : Giving(board_, Audience::common, call.send, size, piece);
  gets_result ? fold(giving, mine, call.receive.first(), call) : only_give(giving);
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

  const ReductionTree tree(size_);
  const std::size_t per_piece = mine.size() <= giving.piece() ? mine.count : giving.piece() / mine.type->size();
  // The tree has at most three neighbouring ranks' operands in use at a time.
  enum Room : std::uint8_t { operand_rooms = 4, own_room = operand_rooms, first_spare_room };
  const Buffer rooms = scratch_.like(slice(mine, 0, per_piece * (first_spare_room + tree.height())));
  const bool is_plain = mine.contiguous() && call.op->is_predefined();

  board_.await_all(0);
  require_agreement(giving.size());
  std::uint32_t step = 0;
  for (std::size_t done = 0; done < mine.count; done += per_piece) {
    if (step > 0) board_.finish_step(step - 1);
    giving.post_through(step + 1);
    const std::size_t count = std::min(per_piece, mine.count - done);
    const auto room = [&](int index) { return slice(rooms, index * per_piece, count); };
    const Buffer own = call.in_place ? room(own_room) : slice(mine, done, count);
    if (call.in_place) datatype::copy(slice(mine, done, count), own);
    const auto operand = [&](int writer) {
      if (writer == rank_) return own;
      const Bytes packed{board_.read(writer, step).payload, own.size()};
      if (is_plain && packed.size() <= largest_read_in_place) return at(packed.data(), own);
      const Buffer unpacked = room(writer % operand_rooms);
      datatype::unpack(unpacked, 0, packed);
      return unpacked;
    };
    tree.fold(
        slice(result, done, count), operand, [&](int level) { return room(first_spare_room + level); },
        [&](const Buffer& left, const Buffer& right, const Buffer& out) { call.op->combine(left, right, out); });
    ++step;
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
