#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include <weft/datatype/convertor.hpp>
#include <weft/matching/posted.hpp>
#include <weft/matching/unexpected.hpp>
#include <weft/pml/outbox.hpp>
#include <weft/pml/remote.hpp>
#include <weft/pml/tickets.hpp>

namespace weft::pml {

/// The receiving half of the engine: matching, unexpected messages, fetching, and giving credit.
class Inbox {
 public:
  /// Each peer may send `window` bytes ahead. Credit is given back while less than `unexpected_limit` is held.
  Inbox(Outbox& outbox, std::size_t window, std::size_t unexpected_limit, Tap* tap) noexcept
      : tap_(tap), outbox_(outbox), repay_at_(window / 2), unexpected_limit_(unexpected_limit) {}
  ~Inbox();

  /// Returns false if no message has come for it yet; the caller then posts it.
  bool try_receive(Request& request) {
    if (tap_ != nullptr) [[unlikely]] {
      tap_->receiving(request, unexpected_);
    }
    matching::Unexpected* message = unexpected_.take(request.envelope);
    if (message != nullptr) hand_over(static_cast<Arrival&>(*message), request);
    return message != nullptr;
  }
  /// Takes a message without a request. Observers are told of requests, so with any it does nothing.
  bool try_receive(Envelope pattern, WritableBytes into, request::Status& status) {
    if (unexpected_.empty() || tap_ != nullptr) return false;
    const auto suits = [&](const matching::Unexpected& message) {
      return static_cast<const Arrival&>(message).is_whole_within(into.size());
    };
    auto* arrival = static_cast<Arrival*>(unexpected_.take(pattern, suits));
    if (arrival == nullptr) return false;
    status = arrival->status();
    hand_over_whole(*arrival, into);
    return true;
  }
  /// Whether try_receive() would have nothing to do.
  bool is_quiet() const noexcept { return unexpected_.empty() && tap_ == nullptr; }
  void post(Request& request) noexcept {
    posted_.append(request);
    request.set_posted(true);
  }
  void cancel(Request& request) noexcept;
  /// False only if no posted receive could take a message from this world rank.
  bool may_match_from(Peer peer) const noexcept;

  Message* find(Envelope pattern) {
    if (unexpected_.empty() || pattern == missed_) return nullptr;
    auto* message = static_cast<Message*>(unexpected_.find(pattern));
    if (message == nullptr) missed_ = pattern;
    return message;
  }
  void claim(Message& message) noexcept;
  bool try_receive_claimed(Message& message, WritableBytes into);
  void receive_claimed(Request& request, Message& message);

  // What senders say.
  [[gnu::always_inline]] void on_whole(Remote& from, Envelope envelope, Bytes payload) {
    if (Request* request = match(from, envelope, payload.size())) [[likely]] {
      fill(*request, envelope, payload);
    } else {
      copy_bytes(keep(envelope, payload.size(), payload.size()).payload(), payload.data(), payload.size());
    }
    charge(from, payload.size() + wire::envelope_cost);
  }
  void on_opening(Remote& from, Bytes header, Bytes payload);
  void on_continuation(Remote& from, Bytes payload);
  void on_data(Remote& from, const wire::Data& data, Bytes payload);
  void on_placed(Remote& from, const wire::Control& placed);
  void on_withdraw(Remote& from, const wire::Control& withdraw);
  /// Matches a message whose first payload is still to be read. Says where that belongs, if it can be read there.
  std::byte* on_announced(Remote& from, Bytes opening, std::size_t payload_size);
  /// Where the next piece of the open message belongs, if it can be read straight there.
  static std::byte* eager_destination(const Remote& from, std::size_t size) noexcept;
  /// Where the payload of a Data fragment belongs, if it can be read straight there.
  std::byte* destination(Remote& from, const wire::Data& data, std::size_t size) noexcept;

  /// Fails every receive that waits, or may wait, for a peer that has a `failure`.
  void abandon(Remote& remote);

  /// Whether no matched message is still on its way.
  bool idle() const noexcept { return receives_ == 0; }
  std::size_t poll();
  /// How long the process may sleep before it is due to fetch what a sender has not sent.
  progress::Clock::duration patience() const noexcept;

  matching::PostedQueue& posted() noexcept { return posted_; }
  matching::UnexpectedQueue& unexpected() noexcept { return unexpected_; }

 private:
  friend struct Incoming;

  /// The start of a message of this size has left the caches by the time that the program reads it.
  static constexpr std::size_t beyond_caches = 12_MiB;

  Request* match(const Remote& from, Envelope envelope, std::size_t size, std::uint8_t flags = 0) {
    Request* request = nullptr;
    if (tap_ == nullptr) [[likely]] {
      request = static_cast<Request*>(posted_.match(envelope));
    } else {
      request = static_cast<Request*>(tap_->match(posted_, from.peer, envelope, size, flags));
    }
    if (request != nullptr) request->set_posted(false);
    return request;
  }

  void unpost(Request& request) noexcept;

  /// Fills in the status, and says how many of the message's bytes the receive takes.
  static std::size_t accept(Request& request, Envelope envelope, std::size_t size) {
    if (size > request.buffer().size()) [[unlikely]] {
      size = truncate(request, envelope, size);
    }
    request.status = {envelope.source, envelope.tag, size};
    return size;
  }
  /// Completes a receive with a message that is all in one fragment.
  [[gnu::always_inline]] static void fill(Request& request, Envelope envelope, Bytes payload) {
    datatype::unpack(request.buffer(), 0, payload.first(accept(request, envelope, payload.size())),
                     datatype::Sharing::other_core);
    request.complete();
  }
  /// Copies bytes into a receive's buffer, unless the transport has read them straight there.
  static void place(const Incoming& message, std::size_t offset, Bytes payload) {
    const datatype::Buffer& buffer = message.request->buffer();
    if (buffer.contiguous() && payload.data() == buffer.data() + offset) return;
    const datatype::Sharing usual = message.remote.sharing;
    const bool outgrows_caches = usual == datatype::Sharing::other_core && message.wanted >= beyond_caches;
    datatype::unpack(buffer, offset, payload, outgrows_caches ? datatype::Sharing::no_core : usual);
  }
  static std::byte* place_for(const Incoming& message, std::size_t offset, std::size_t size) noexcept;
  static std::size_t truncate(Request& request, Envelope envelope, std::size_t size);

  void charge(Remote& from, std::size_t cost) {
    if ((from.owed += cost) >= repay_at_) [[unlikely]] {
      repay(from);
    }
  }
  void repay(Remote& remote);
  void repay_refused();
  std::size_t held() const noexcept { return payloads_.in_use() + arrivals_held_ * sizeof(Arrival); }

  Arrival& keep(Envelope envelope, std::size_t size, std::size_t room) {
    Arrival& arrival = arrivals_.make(envelope, size);
    if (room > arrival.small.size()) arrival.block = &make_block(room);
    ++arrivals_held_;
    unexpected_.append(arrival);
    missed_.source = proc_null;
    if (tap_ != nullptr) tap_->kept(arrival);
    return arrival;
  }
  BlockCache::Block& make_block(std::size_t size);
  void recycle(BlockCache::Block& block) noexcept;

  void discard(Arrival& arrival) {
    if (arrival.block != nullptr) recycle(*arrival.block);
    arrivals_.recycle(arrival);
    --arrivals_held_;
    if (!refused_.empty() && held() <= unexpected_limit_ / 2) [[unlikely]] {
      repay_refused();
    }
  }
  void drop(Arrival& arrival);

  [[gnu::always_inline]] void hand_over(Arrival& arrival, Request& request) {
    if (arrival.rest != nullptr) return hand_over_part(arrival, request);
    datatype::unpack(request.buffer(), 0, {arrival.payload(), accept(request, arrival.envelope, arrival.size)});
    discard(arrival);
    request.complete();
  }
  void hand_over_whole(Arrival& arrival, WritableBytes into) {
    copy_bytes(into.data(), arrival.payload(), arrival.size);
    discard(arrival);
  }
  void hand_over_part(Arrival& arrival, Request& request);

  /// Checks, charges and matches a message that is beginning.
  Request* admit(Remote& from, Bytes header, std::size_t payload_size);
  /// `request` is its match, if it has one. Returns null if the message is over already.
  Incoming* open(Remote& from, Bytes header, std::size_t payload_size, Request* request);
  void adopt(Incoming& message, Request& request);
  void take_eager(Incoming& message, Bytes payload);

  // fetching.cpp
  void fetch(Incoming& message);
  bool fetch_unexpected(Incoming& message);
  void pull(Incoming& message, std::size_t begin, const btl::Key* target = nullptr);
  std::size_t get_more(Incoming& message);
  std::size_t take_over(Incoming& message);
  void set_listed(Incoming& message, bool listed) noexcept;
  void settle(Incoming& message);

  Tap* tap_;
  matching::PostedQueue posted_;
  matching::UnexpectedQueue unexpected_;
  /// What a probe has looked for in vain since the last message came, since programs probe in loops.
  Envelope missed_{0, proc_null, 0};
  Outbox& outbox_;
  std::size_t repay_at_;
  std::size_t unexpected_limit_;

  BlockCache payloads_;
  Pool<BlockCache::Block> blocks_;
  Pool<Arrival> arrivals_;
  std::size_t arrivals_held_ = 0;
  List<matching::Unexpected, matching::Unexpected> claimed_;
  std::vector<Remote*> refused_;

  Tickets<Incoming> tickets_;
  List<Incoming> fetching_;
  std::size_t receives_ = 0;
};

}  // namespace weft::pml
