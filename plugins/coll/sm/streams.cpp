#include <algorithm>
#include <optional>

#include "streams.hpp"

namespace weft::collective::sm {
namespace {

using Audience = Cut::Audience;

MpiError truncation(int writer, const Buffer& room) {
  return {ErrorClass::truncate, "the ranks' counts disagree: rank {} sent more than the {} bytes due", writer,
          room.size()};
}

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
  if (size_ == 2 && board_.trade(0, 0)) return;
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
      datatype::unpack(block, step * piece, {post.payload + label, std::min(piece, left)},
                       datatype::Sharing::other_core);
      if (given > block.size()) overlong = writer;
      if (left > piece) has_more_[writer] = 1, more = true;
    }
    if (!more) break;
  }
  giving.post_rest();
  if (overlong) throw truncation(*overlong, place(*overlong));
}

}  // namespace weft::collective::sm
