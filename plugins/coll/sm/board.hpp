#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>

#include <boost/circular_buffer.hpp>
#include <boost/container/static_vector.hpp>

#include <weft/context/group.hpp>
#include <weft/core/list.hpp>
#include <weft/core/prefetch.hpp>
#include <weft/datatype/copy_run.hpp>
#include <weft/progress/fence.hpp>
#include <weft/progress/progress.hpp>

#include "layout.hpp"

namespace weft::collective::sm {

using datatype::Sharing;

class Board;

/// Lets this process sleep while its threads wait at boards, and rings for other processes that do.
class Porter final : public progress::Source {
 public:
  const host::Doorbell& doorbell() const noexcept { return doorbell_; }
  /// Returns whether this process can use one, and be reached by one.
  bool enable_heavy_fence() noexcept {
    return has_heavy_fence_ = progress::enable_heavy_fence(progress::FenceScope::processes);
  }

  std::size_t poll() override {
    progress::stand_by(*this);
    return 0;
  }
  int descriptor() const override { return doorbell_.descriptor(); }
  progress::Clock::duration prepare_to_sleep() override;
  void woke() override;

  /// Those at which a thread is waiting.
  List<Board> boards;

 private:
  host::Doorbell doorbell_;
  bool has_heavy_fence_ = false;
  progress::Registration registration_{*this};
};

/// One rank's view of a communicator's shared memory. In each call that it does not sit out, a rank posts a note for
/// step 0, and more if it has more to give, and reads those that concern it. No instruction is locked unless a rank
/// sleeps.
class Board : public Listed<> {
 public:
  /// What a rank has posted for this one. Valid until the step is finished or another is reserved.
  struct Post {
    std::size_t size;
    const std::byte* payload;
    bool lent;
    std::size_t claimable;  ///< How much of it at most.

    /// What this rank should claim after reading `length` bytes that follow a label. Often nothing.
    WritableBytes spent(std::size_t label, std::size_t length) const noexcept {
      return {const_cast<std::byte*>(payload) + label, claimable > label ? std::min(length, claimable - label) : 0};
    }
  };

  Board(host::Mapping memory, const Group& members, int rank, Porter& porter);

  int rank() const noexcept { return rank_; }
  int size() const noexcept { return size_; }
  bool is_crowded() const noexcept { return spins_ == 0; }
  /// Whether the members use the board. The first to ask decides for all, since the news that all have joined may reach
  /// only some if one is lost.
  bool agree_to_open(bool have_all_joined) noexcept;
  /// Says that some member cannot be reached by a sleeper's heavy fence, so that every post needs a fence of its own.
  void fence_every_post() noexcept { needs_fence_ = true; }

  /// Precedes a call.
  void set_purpose(Purpose purpose) noexcept { purpose_ = purpose; }
  /// Says whether all ranks read the call's payloads that have no part for each reader, or only a root.
  void set_read_by_all(bool by_all) noexcept {
    common_sharing_ = by_all && size_ > 3 ? Sharing::no_core : Sharing::other_core;
  }
  Sharing common_sharing() const noexcept { return common_sharing_; }

  /// Waits for room, and returns where the payload of a step goes. publish() follows.
  std::byte* reserve(std::uint32_t step, std::size_t payload_size) {
    const Stamp stamp = call_ + step;
    Stamp& previous = posted_[slot(stamp)];
    if (!is_before(previous, released_)) [[unlikely]] {
      await_release(previous);
    }
    previous = stamp;
    end_leases();
    Note& note = own_.notes[slot(stamp)];
    offset_ = payload_size <= note.payload.size() ? Note::within : find_room(stamp, payload_size);
    return offset_ == Note::within ? note.payload.data() : rings_ + offset_;
  }

  void publish(std::uint32_t step, std::size_t size, std::size_t stride, bool lent = false) noexcept {
    Note& note = own_.notes[slot(call_ + step)];
    // In words, since writing a bit-field would first read a line that the readers have.
    const Note::Label label{size, purpose_, offset_, static_cast<std::uint32_t>(stride), lent};
    std::memcpy(&note.label, &label, sizeof label);
    note.stamp.store(call_ + step, std::memory_order_release);
    wake_sleepers();
  }

  /// Waits for a note, which is read only once. Throws if its writer has died, has left the call, or is making another.
  Post read(int writer, std::uint32_t step) {
    const Note& note = lanes_[writer].notes[slot(call_ + step)];
    await(writer, note, step);
    if (note.stamp.load(std::memory_order_relaxed) != call_ + step) [[unlikely]] {
      throw_left(writer);
    }
    const Note::Label label = note.label;
    const bool within = label.offset == Note::within;
    const bool in_tray = !within && label.offset % ring_size >= ring_room_;
    if (in_tray) trays_.push_back(label.offset);
    if (label.purpose != purpose_) [[unlikely]] {
      throw_other_purpose(writer);
    }
    const std::byte* payload = within ? note.payload.data() : rings_ + label.offset;
    const bool goes_back = !within && !in_tray && label.lent == 0;
    return {label.size, payload + cell_of(rank_, writer) * label.stride, label.lent != 0,
            goes_back ? claimable_part(label) : 0};
  }

  bool has_posted(int writer) const noexcept {
    return lanes_[writer].notes[slot(call_)].stamp.load(std::memory_order_acquire) == call_;
  }

  /// The place of a reader's part in a payload, which has none for its writer.
  static std::size_t cell_of(int reader, int writer) noexcept { return reader - (reader > writer ? 1 : 0); }

  /// Waits for every other rank's note, asking for them all at once. Returns whether this rank has kept a shared core
  /// until the last of them came.
  bool await_all(std::uint32_t step) {
    const std::size_t index = slot(call_ + step);
    for (int writer = 0; size_ > 2 && writer < size_; ++writer) prefetch(&lanes_[writer].notes[index]);
    const bool has_kept_core = is_crowded() && take_turns(step);
    for (int writer = 0; writer < size_; ++writer) {
      if (writer != rank_) await(writer, lanes_[writer].notes[index], step);
    }
    if (is_before(released_, call_)) released_ = call_;
    return has_kept_core;
  }

  /// Waits until all other ranks have entered the call, but not for long, since another may be doing the same.
  void let_others_come();

  /// A whole call for just two ranks and the `size` bytes of a token, which are none in a barrier. Returns the other's;
  /// or nothing if the two disagree, and then both make the call in the ordinary way.
  [[gnu::always_inline]] std::optional<std::uint64_t> trade(std::uint64_t payload, std::uint8_t size) {
    Token& own = header_.tokens[parity_][rank_];
    const Token& other = header_.tokens[parity_][rank_ ^ 1];
    const std::atomic<Stamp>& note = lanes_[rank_ ^ 1].notes[slot(call_)].stamp;
    const std::uint64_t mark = turn_ << CHAR_BIT | size;
    own.payload = payload;
    own.mark.store(mark, std::memory_order_release);
    wake_sleepers();
    await(rank_ ^ 1, [&other, &note, turn = turn_, call = call_] {
      if (other.mark.load(std::memory_order_acquire) >> CHAR_BIT == turn) return true;
      pause();
      return has_reached(note, call);
    });
    if (other.mark.load(std::memory_order_acquire) != mark) return std::nullopt;
    ++turn_;
    parity_ ^= 1;
    return other.payload;
  }

  /// A whole call in which this rank gives and takes nothing. Once in a long while it posts a note all the same, so
  /// that no stamp grows old enough to pass for a future one.
  void sit_out() {
    if (call_ - posted_[slot(call_)] > oldest_note) [[unlikely]] {
      reserve(0, 0);
      publish(0, 0, 0);
    }
    finish_call();
  }

  void finish_step(std::uint32_t step) noexcept { finish_before(call_ + step + 1); }
  void finish_reading() noexcept { finish_before(last_step()); }
  /// Waits until a rank reads no more in this call.
  void await_reader(int reader) { await(reader, lanes_[reader].finished, last_step()); }
  void finish_call() noexcept {
    ++turn_;
    finish_before(call_ += one_call);
  }

  // For the porter. Between them, whoever can end this rank's wait rings its bell.
  void announce_sleep() noexcept;
  void announce_waking() noexcept;

 private:
  /// A payload in the ring that may still have readers.
  struct Lease {
    Stamp stamp;
    std::uint32_t begin;
    std::uint32_t end;
  };

  /// Neighbouring calls start far apart, so that one's later steps do not hold up the other's first.
  static std::size_t slot(Stamp stamp) noexcept { return (stamp / one_call * 17 + stamp) % notes_per_lane; }
  Stamp last_step() const noexcept { return call_ + one_call - 1; }

  static constexpr Stamp oldest_note = 65'536 * one_call;
  /// Between two looks at a line, since each takes it from the rank that is trying to write to it.
  static void pause() noexcept {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }

  /// Of a payload that its writer is the next to write over.
  std::size_t claimable_part(Note::Label label) const noexcept {
    if (copy_style != CopyStyle::loop) return 0;
    if (label.stride != 0) return label.stride;
    return common_sharing_ == Sharing::no_core ? 0 : label.size;
  }

  static bool has_reached(const std::atomic<Stamp>& word, Stamp due) noexcept {
    return !is_before(word.load(std::memory_order_acquire), due);
  }

  /// Waits for something that only `writer` can make true. Returns false if it leaves the call instead.
  template <class Predicate>
  bool await(int writer, Predicate done) {
    for (unsigned spins = spins_; !done(); --spins) {
      if (spins == 0) {
        const Predicate copy = done;  // so that the loop keeps its registers
        return await_patiently(writer, std::cref(copy));
      }
    }
    return true;
  }
  /// Both of its lines are polled, so that they cross together.
  void await(int writer, const Note& note, std::uint32_t step) {
    await(writer, note.stamp, call_ + step, &note.payload.back());
  }
  void await(int writer, const std::atomic<Stamp>& word, Stamp due, const std::byte* also_wanted = nullptr) {
    const auto is_due = [&word, due, also_wanted] {
      if (also_wanted != nullptr) prefetch(also_wanted);
      if (has_reached(word, due)) return true;
      pause();
      return false;
    };
    if (!await(writer, is_due)) throw_left(writer);
  }
  bool await_patiently(int writer, const std::function<bool()>& done);
  bool take_turns(std::uint32_t step) noexcept;
  void await_release(Stamp stamp);
  void end_leases() noexcept {
    while (!leases_.empty() && is_before(leases_.front().stamp, released_)) leases_.pop_front();
  }
  std::uint32_t find_room(Stamp stamp, std::size_t size);
  [[noreturn]] static void throw_left(int writer);
  [[noreturn]] static void throw_other_purpose(int writer);

  void finish_before(Stamp stamp) noexcept {
    own_.finished.store(stamp, std::memory_order_release);
    wake_sleepers();
  }
  void wake_sleepers() noexcept {
    if (progress::load_after_store(header_.sleepers, needs_fence_) != 0) [[unlikely]] {
      ring_for_sleepers();
    }
  }
  void ring_for_sleepers() noexcept;

  host::Mapping memory_;
  Header& header_;
  Lane* lanes_;
  Lane& own_;
  std::byte* rings_;
  std::uint32_t ring_room_;  // what the trays leave of a ring
  int rank_;
  int size_;
  unsigned spins_;
  bool needs_fence_ = false;

  Stamp call_ = one_call;
  Stamp released_ = one_call;  // no rank has any use for notes from before this
  std::uint64_t turn_ = 1;     // counts trades as well as calls
  unsigned parity_ = 0;        // of the number of trades
  std::uint32_t offset_ = 0;   // of the payload that is reserved
  Purpose purpose_ = 0;
  Sharing common_sharing_ = Sharing::other_core;
  std::array<Stamp, notes_per_lane> posted_{};
  boost::container::static_vector<std::uint32_t, 2 * trays_per_ring>
      trays_;  // this rank's, by offset; the warmest last
  boost::circular_buffer<Lease> leases_{notes_per_lane};

  Ref<const Group> members_;
  Porter& porter_;
  int awaited_ = 0;
  bool announced_ = false;
  bool has_slept_ = false;
};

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

}  // namespace weft::collective::sm
