#include <algorithm>
#include <optional>
#include <utility>

#include <weft/collective/empty_calls.hpp>
#include <weft/progress/yielding.hpp>

#include "streams.hpp"

namespace weft::collective::sm {
namespace {

using Audience = Cut::Audience;

MpiError truncation(int writer, const Buffer& room) {
  return {ErrorClass::truncate, "the ranks' counts disagree: rank {} sent more than the {} bytes due", writer,
          room.size()};
}

bool has_root(Collective what) noexcept {
  using enum Collective;
  return what == bcast || what == gather || what == gatherv || what == scatter || what == scatterv || what == reduce;
}

Purpose purpose_of(const Call& call) noexcept {
  return static_cast<Purpose>(static_cast<int>(call.what) * Streams::max_ranks + call.root);
}

}  // namespace

bool Streams::takes(const Call& call) const noexcept {
  using enum Collective;
  const Collective what = call.what;
  if (what == reduce || what == allreduce || what == reduce_scatter) return can_reduce(*call.send.first().type);
  return what != scan && what != exscan && what != neighbour_allgather && what != neighbour_alltoall;
}

bool Streams::sit_out(const Call& call) {
  if (!takes(call)) return false;
  board_.set_purpose(purpose_of(call));
  board_.sit_out();
  return true;
}

void Streams::hear_of(const Call& call) noexcept {
  using enum Collective;
  if (!std::exchange(has_left_barrier_, false)) return;
  is_awaited_after_barrier_ =
      call.root == rank_ && (call.what == bcast || call.what == scatter || call.what == scatterv);
}

bool Streams::run(const Call& call) {
  hear_of(call);
  if (!takes(call)) return false;
  is_sparse_ = is_sparse(call.what);
  board_.set_purpose(purpose_of(call));
  is_mutual_ = !has_root(call.what);
  board_.set_read_by_all(is_mutual_ || call.what == Collective::bcast);
  const Audience varied = size_ == 2 ? Audience::equal : Audience::varied;  // one reader has no other to differ from
  switch (call.what) {
    case Collective::barrier:
      barrier();
      break;
    case Collective::bcast:
      spread(call, Audience::common);
      break;
    case Collective::gather:
    case Collective::gatherv:
      gather(call, call.root);
      break;
    case Collective::allgather:
    case Collective::allgatherv:
      gather(call, everyone);
      break;
    case Collective::scatter:
    case Collective::scatterv:
      spread(call, call.what == Collective::scatter ? Audience::equal : varied);
      break;
    case Collective::alltoall:
    case Collective::alltoallv:
      alltoall(call, call.what == Collective::alltoall ? Audience::equal : varied);
      break;
    case Collective::reduce:
    case Collective::allreduce:
      reduce(call, call.what == Collective::reduce ? call.root : everyone);
      break;
    case Collective::reduce_scatter:
      reduce_scatter(call);
      break;
    default:
      return false;
  }
  scratch_.clear();
  borrower_.clear();
  return true;
}

// Whoever comes last leaves first, and on a shared core would only have to give it up again if it needs data from one
// that has yet to leave. So a rank that all needed right after the last barrier comes last, and says so by a size of 1.
// Ranks on other cores then take a turn, by which time its data is there.
void Streams::barrier() {
  if (size_ == 2 && board_.trade(0, 0)) return;
  has_left_barrier_ = board_.is_crowded();
  const bool leads = is_awaited_after_barrier_;
  if (leads) board_.let_others_come();
  const Turn turn(board_);
  board_.reserve(0, 0);
  board_.publish(0, leads ? 1 : 0, 0);
  const bool has_kept_core = board_.await_all(0);
  bool is_led = false;
  for (int writer = 0; writer < size_; ++writer) {
    if (writer != rank_) is_led |= board_.read(writer, 0).size != 0;
  }
  if (is_led && has_kept_core) progress::give_way();
}

Giving Streams::give(Audience audience, const Blocks& blocks) const noexcept {
  const std::size_t size = (audience == Audience::common ? blocks.first() : blocks[rank_ == 0 ? 1 : 0]).size();
  return {board_, audience, blocks, size, cut(audience).piece(size)};
}

void Streams::gather(const Call& call, int root) {
  Giving giving = give(Audience::common, call.send);
  gather(giving.lend_to(root, is_mutual_), call.send.first(), call.receive, root);
}

void Streams::gather(Giving& giving, const Buffer& mine, const Blocks& all, int root) {
  if (root != everyone && root != rank_) return only_give(giving);
  Giving nothing(board_);
  move(root == everyone ? giving : nothing, Audience::common, {0, size_, mine},
       [&](int writer) { return all[writer]; });
}

// A root reads nothing, so two ranks that each named themselves would never know. A new root therefore checks that the
// last one agrees, if that has come so far.
void Streams::spread(const Call& call, Audience audience) {
  const int root = call.root;
  const int witness = std::exchange(last_source_, root);
  const Buffer& mine = call.receive.first();
  if (Giving nothing(board_); rank_ != root) {
    return move(nothing, audience, {root, root + 1}, [&](int /*writer*/) { return mine; });
  }

  const Turn turn(board_);
  Giving giving = give(audience, call.send);
  if (audience != Audience::common) giving.lend_to(everyone, is_mutual_);
  giving.post_through(1);
  if (witness != root && board_.has_posted(witness)) board_.read(witness, 0);
  giving.post_rest();
  const bool fits = audience == Audience::common || copy_block(call.send[root], mine);
  giving.finish();
  if (!fits) throw truncation(root, mine);
}

// In place too, since a piece is posted before the one that replaces it is read.
void Streams::alltoall(const Call& call, Audience audience) {
  Giving giving = give(audience, call.send);
  move(call.in_place ? giving : giving.lend_to(everyone, is_mutual_), audience, {0, size_, call.send[rank_]},
       [&](int writer) { return call.receive[writer]; });
}

void Streams::only_give(Giving& giving) {
  const Turn turn(board_);
  giving.finish();
}

// A reader follows the writer's size, whatever its own, so ranks that disagree stay in step.
template <class Place>
void Streams::move(Giving& giving, Audience audience, const Writers& writers, Place place) {
  const Turn turn(board_);
  const std::size_t label = audience == Audience::varied ? Cut::label_size : 0;
  const bool from_all = writers.end - writers.first == size_;
  std::optional<int> overlong;

  giving.post_through(1);
  if (from_all && !copy_block(writers.own, place(rank_))) overlong = rank_;
  if (from_all && !is_sparse_) board_.await_all(0);
  for (std::uint32_t step = 0;; board_.finish_step(step++)) {
    giving.post_through(step + 1);
    bool more = false;
    for (int writer = writers.first; writer < writers.end; ++writer) {
      if (writer == rank_ || (step > 0 && has_more_[writer] == 0)) continue;
      has_more_[writer] = 0;
      const Buffer block = place(writer);
      if (is_sparse_ && block.size() == 0) continue;
      const Board::Post post = board_.read(writer, step);
      if (post.lent) {
        const Bytes lent = borrower_.borrow(post.payload);
        datatype::unpack(block, 0, lent.first(std::min(lent.size(), block.size())));
        if (lent.size() > block.size()) overlong = writer;
        continue;
      }
      const std::size_t given = label > 0 ? load<std::uint64_t>(post.payload) : post.size;
      const std::size_t piece = cut(audience).piece(given);
      const std::size_t left = std::min(given, block.size()) - step * piece;
      const LastReading reading(post.spent(label, std::min(piece, left)));
      datatype::unpack(block, step * piece, {post.payload + label, std::min(piece, left)}, Sharing::other_core);
      if (given > block.size()) overlong = writer;
      if (left > piece) has_more_[writer] = 1, more = true;
    }
    if (!more) break;
  }
  giving.finish();
  if (overlong) throw truncation(*overlong, place(*overlong));
}

}  // namespace weft::collective::sm
