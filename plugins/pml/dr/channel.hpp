#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/block_cache.hpp>
#include <weft/core/list.hpp>
#include <weft/pml/link.hpp>

#include "debt.hpp"
#include "frame.hpp"
#include "intake.hpp"
#include "rail.hpp"
#include "record.hpp"

namespace weft::pml::dr {

/// What had to be put right on one channel.
struct Repairs {
  std::uint64_t damaged = 0;     ///< Fragments that arrived with a wrong checksum.
  std::uint64_t resent = 0;      ///< Fragments sent again.
  std::uint64_t duplicates = 0;  ///< Fragments that arrived again.
  std::uint64_t rails_lost = 0;

  bool operator==(const Repairs&) const = default;
};

/// Delivers fragments to one peer once, intact and in order, over paths that may do none of that. It reads no clock and
/// knows no engine: a derived class supplies the one and tells the other.
class Channel : public Link {
 public:
  /// `paths` are ranked as by Transports::paths_to(). Both ends start from the same `first`.
  Channel(Stores& stores, const std::vector<std::vector<btl::Path*>>& paths, Clock::duration timeout,
          Sequence first = 0);
  ~Channel() override;

  btl::Room reserve(Traffic traffic, std::size_t header_size, std::size_t payload_size) final;
  void commit(Traffic traffic, const btl::Room& room) final;
  btl::Outcome send(Traffic traffic, WritableBytes header, Bytes payload, btl::Completion& sent) final;
  std::string route() const final;
  void hang_up() final;
  bool drained() const final { return window_.empty() && held_ == 0; }

  template <class Deliver>
  void arrived(Bytes header, Bytes payload, Deliver deliver) {
    const std::optional<Frame> frame = admit(header, payload);
    if (!frame) return;
    const bool loose = (frame->flags & Frame::loose) != 0;
    header = header.subspan(sizeof(Frame));
    if (frame->kind == Frame::Kind::record) {
      intake_.forget_pieces(frame->sequence);
      intake_.take(frame->sequence, loose, header, payload, deliver);
    } else if (const auto whole = intake_.assemble(frame->sequence, part_of(header), payload)) {
      intake_.take(frame->sequence, loose, header.first(header.size() - sizeof(Part)), *whole, deliver);
    }
  }
  Bytes header_to_place(Bytes header, std::size_t payload_size) const noexcept;
  void failed(btl::Path& path, std::string_view reason);

  /// Sends what waits and runs the timers. Returns how many things happened that the engine may care about.
  std::size_t poll(Time now);
  /// When poll() next has something to do without a transport's prompting; Time::max() if never.
  Time deadline() const noexcept { return deadline_; }
  /// Whether something waits for room on a path.
  bool is_blocked() const noexcept { return !queue_.empty(); }

  const Repairs& repairs() const noexcept { return repairs_; }
  bool holds_nothing() const noexcept { return drained() && intake_.holds_nothing(); }

 protected:
  virtual Time now() const = 0;
  /// There is work for poll(): at once, or else on a timer that it has yet to set.
  virtual void needs_poll(bool at_once) = 0;
  virtual void rail_changed(const Rail& rail) = 0;
  /// No rail has worked for the timeout. Nothing more is sent or delivered.
  virtual void gave_up(std::string_view tried) = 0;

 private:
  friend Record;

  /// Copied records stay small enough for every transport to take whole as a rule.
  static constexpr std::size_t copied_record_size = 16_KiB;
  /// Small enough for the peer to check one record while the next is on its way. With its headers it fills two of
  /// the kernel's largest TCP segments, where a round size would start a third.
  static constexpr std::size_t bulk_record_size = 127_KiB;
  static_assert(bulk_record_size <= max_record_size);

  /// What one fragment from the peer says has arrived.
  struct Acknowledgement {
    Sequence next;
    Bytes bitmap;
    bool is_complete;  // nothing beyond the bitmap has arrived
  };

  /// Where a header is put together. Reading it back from shared memory for its checksum would stall.
  using Header = std::array<std::byte, btl::max_header_size>;

  static Part part_of(Bytes header) noexcept { return load<Part>(header.last(sizeof(Part)).data()); }

  // sending.cpp
  bool has_room() const noexcept;
  Record& make_record(Traffic traffic, BlockCache::Block storage, std::size_t header_size, Bytes payload);
  void launch(Record& record);
  void keep_copy(Record& record);
  std::size_t end_loans();
  std::size_t transmit_queue();
  bool transmit(Record& record);
  bool transmit_on(Rail& rail, Record& record);
  bool signal(Rail& rail, Frame::Kind kind, Sequence serial);
  Bytes seal(Header& header, Frame frame, const Rail& rail, std::size_t payload_size) const noexcept;
  bool accepted(Rail& rail, btl::Outcome outcome);

  // acknowledging.cpp
  std::optional<Frame> admit(Bytes header, Bytes payload);
  void on_acknowledgement(const Acknowledgement& acknowledgement, Rail* echoed, Sequence echoed_serial);
  void acknowledge(Record& record);
  void resend(Record& record);
  void unassign(Record& record) noexcept;
  void release(Record& record);
  void retire_oldest();

  // channel.cpp
  bool is_active(const Rail& rail) const noexcept { return rail.up && rail.level == level_; }
  void tend(Rail& rail, Time now);
  void set_up(Rail& rail, bool up, std::string_view trouble = {});
  void give_up();

  Stores& stores_;
  std::vector<Rail> rails_;
  std::size_t level_ = 0;  // the best that has a rail up
  std::size_t turn_ = 0;
  Clock::duration timeout_;
  std::optional<Time> all_down_since_;
  bool given_up_ = false;
  bool takes_loans_;  // every transport gives a payload back without the peer's help
  Time deadline_ = Time::max();

  std::deque<Record*> window_;  // from the oldest unacknowledged record on
  std::size_t window_size_ = 0;
  std::size_t held_ = 0;  // records that have left the window, but not a transport
  Sequence next_out_;
  List<Record> queue_;        // waiting to be sent, or sent again
  List<Record, Loan> loans_;  // the newest first
  BlockCache::Block reserved_;

  Intake intake_;
  Rail* last_heard_on_ = nullptr;
  Debt debt_;

  Repairs repairs_;
};

}  // namespace weft::pml::dr
