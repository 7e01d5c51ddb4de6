#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <weft/btl/foresight.hpp>

#include "layout.hpp"
#include "peer_memory.hpp"
#include "pool.hpp"
#include "rhythm.hpp"
#include "ring.hpp"
#include "shuttle.hpp"

namespace weft::btl::sm {

/// This rank's own end of all its paths.
struct Local {
  Local(Peer own_rank, Peer ranks, bool may_copy_through_kernel);

  Peer rank;
  bool kernel_copy;
  host::SharedFile file;
  host::Mapping home;
  host::Doorbell doorbell;
  Address address;
  Pool pool;
  std::size_t unused_shuttles = shuttles;
  /// Null unless ranks outnumber cores; a rank that has one to itself can spare the time for a copy.
  Foresight* foresight = nullptr;
};

/// Both directions between this rank and one other.
class SharedPath final : public Path {
 public:
  SharedPath(Local& local, Peer peer, const Address& address, const Traits& declared);

  std::string name() const override { return "sm"; }
  Room reserve(std::size_t header_size, std::size_t payload_size) override;
  void commit() override;
  std::unique_ptr<Exposure> expose(WritableBytes memory) override { return memory_.expose(memory); }
  Outcome get(WritableBytes into, const Key& key, std::size_t offset, Completion& /*read*/) override {
    return memory_.read(into, key, offset) ? Outcome::done : Outcome::failed;
  }
  Outcome put(Bytes from, const Key& key, std::size_t offset, Completion& /*written*/) override {
    return memory_.write(from, key, offset) ? Outcome::done : Outcome::failed;
  }

  bool has_arrival() const noexcept {
    reader_.watch_ahead();
    return reader_.is_next(reader_.next().mark.load(std::memory_order_relaxed)) || baton_has_come();
  }
  /// Hands over what has arrived, up to a ring's worth, and returns how many fragments that was.
  std::size_t drain(Receiver& receiver);

  /// Tells the peer whether this rank polls for its records. After saying no, fence and look once more.
  void set_watched(bool watched) noexcept { reader_.ring().watched.store(watched, std::memory_order_relaxed); }
  /// If a send was refused, asks the peer for a wake-up when it makes room, and returns true.
  bool ask_for_room() noexcept;
  bool room_has_come() noexcept;
  bool peer_has_ended() const noexcept;

  /// For the transport's use: whether it polls this path, and whether anything has come since its last sweep.
  bool polled = false;
  bool active = false;
  bool mourned = false;  ///< The peer's end has been reported.

 private:
  SharedPath(Local& local, Peer peer, const Address& address, const Traits& declared, const host::SharedFile& file);

  bool baton_has_come() const noexcept {
    const Mark mark = baton_.mark.load(std::memory_order_acquire);
    return !holds_baton_ && mark.is_upward() != writes_upward_ && reader_.is_next(mark);
  }
  Room reserve_larger(std::size_t header_size, std::size_t payload_size);
  Room offer(std::size_t record_size, std::size_t header_size, std::size_t payload_size) noexcept;
  Room offer_at(Place place, std::size_t header_size, std::size_t payload_size, bool hands_over) noexcept;
  Room refuse() noexcept;
  void take_place() noexcept;
  bool should_leave_payload();
  void hand_over(Receiver& receiver, Slot& slot, Mark mark);
  void hand_over_placed(Receiver& receiver, Bytes header, Mark mark);
  void knock() noexcept;
  void wake_peer() noexcept;

  Local& local_;
  Peer peer_;
  Address address_;
  host::Mapping peer_home_;
  host::Mapping pair_;
  Slot& baton_;
  RingWriter writer_;
  RingReader reader_;
  Pool::Client client_{writer_};
  PeerMemory memory_;

  // The record that is reserved.
  Mark mark_{};
  Slot* first_ = nullptr;
  std::size_t slots_ = 0;      // 0 for the baton
  std::size_t asked_for_ = 0;  // payload bytes, if they have a place

  bool writes_upward_;
  Mark::Signature signature_{writes_upward_, 0};
  bool holds_baton_;
  bool needs_fence_;
  bool refused_ = false;
  std::uint64_t read_when_refused_ = 0;
  std::optional<progress::Clock::time_point> unexpected_since_;
  Rhythm rhythm_;
  Shuttles shuttles_{local_.unused_shuttles};
};

}  // namespace weft::btl::sm
