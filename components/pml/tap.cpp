#include <weft/pml/calls.hpp>
#include <weft/pml/tap.hpp>

namespace weft::pml {
namespace {

using observer::Protocol;
using Role = observer::Transfer::Role;

Protocol protocol_of(std::uint8_t flags) noexcept {
  if ((flags & wire::rendezvous) == 0) return Protocol::eager;
  return (flags & wire::mapped) != 0 ? Protocol::mapped : Protocol::rendezvous;
}

/// The whole job, under an id that no communicator gets.
struct ReportLine final : Context {
  explicit ReportLine(observer::Place place)
      : Context((ContextId{1} << 63) - 1, make_ref<Group>(place.ranks, 0, 1), place.rank) {}
};

}  // namespace

Tap::Tap(const observer::Observers& observers) noexcept : observers_(observers) { Request::watcher = this; }

Tap::~Tap() { Request::watcher = nullptr; }

void Tap::started(Request& request) {
  if (request.id() >= runs_.size()) runs_.resize(request.id() + 1);
  Run& run = runs_[request.id()] = {{.role = request.kind() == Kind::receive ? Role::receive : Role::send,
                                     .peer = request.peer,
                                     .envelope = request.envelope,
                                     .bytes = request.buffer().size(),
                                     .id = starts_++,
                                     .request = &request}};
  request.watch();
  observers_.tell(Event::req_activate, run.transfer);
}

void Tap::queued(const Outgoing& send) { sends_.emplace(&send, runs_[send.request->id()].transfer); }

void Tap::emitted(const Outgoing& send) {
  Transfer& transfer = sends_.at(&send);
  transfer.request = send.request;
  if (transfer.number != 0) return observers_.tell(Event::req_xfer_continue, transfer);
  // First fragments keep their order, so the receiver counts to the same number.
  transfer.number = ++counts_[transfer.peer].sent;
  transfer.protocol = protocol_of(send.flags);
  if (send.request != nullptr) runs_[send.request->id()].transfer = transfer;
  observers_.tell(Event::req_xfer_begin, transfer);
}

void Tap::settled(const Outgoing& send) {
  Transfer transfer = sends_.extract(&send).mapped();
  transfer.request = send.request;
  if (transfer.number != 0) observers_.tell(Event::req_xfer_end, transfer);
}

void Tap::receiving(Request& request, matching::UnexpectedQueue& unexpected) {
  started(request);
  Run& run = runs_[request.id()];
  observers_.tell(Event::search_unex_q_begin, run.transfer);
  const auto* message = static_cast<const Message*>(unexpected.find(request.envelope));
  observers_.tell(Event::search_unex_q_end, run.transfer);
  if (message != nullptr) {
    claimed(*message);
    hand_over(*message, run);
  } else {
    run.posted = true;
    observers_.tell(Event::req_insert_in_posted_q, run.transfer);
  }
}

void Tap::receiving_claimed(Request& request, const Message& message) {
  started(request);
  hand_over(message, runs_[request.id()]);
}

void Tap::continued(const Request& request) { observers_.tell(Event::req_xfer_continue, runs_[request.id()].transfer); }

matching::Posted* Tap::match(matching::PostedQueue& posted, Peer from, Envelope envelope, std::size_t size,
                             std::uint8_t flags) {
  arriving_ = {Role::message, protocol_of(flags), from, envelope, size, 0, ++counts_[from].arrived};
  observers_.tell(Event::msg_arrived, arriving_);
  observers_.tell(Event::search_posted_q_begin, arriving_);
  auto* request = static_cast<Request*>(posted.match(envelope));
  observers_.tell(Event::search_posted_q_end, arriving_);
  if (request == nullptr) return nullptr;
  Run& run = runs_[request->id()];
  take_on(run, arriving_);
  observers_.tell(Event::req_remove_from_posted_q, run.transfer);
  observers_.tell(Event::msg_match_posted_req, arriving_);
  observers_.tell(Event::req_xfer_begin, run.transfer);
  return request;
}

void Tap::kept(const Message& message) {
  messages_.emplace(&message, arriving_);
  observers_.tell(Event::msg_insert_in_unex_q, arriving_);
}

void Tap::claimed(const Message& message) { observers_.tell(Event::msg_remove_from_unex_q, messages_.at(&message)); }

void Tap::dropped(const Message& message) {
  claimed(message);
  messages_.erase(&message);
}

void Tap::completed(const Request& request) noexcept {
  Run& run = runs_[request.id()];
  if (std::exchange(run.completed, true)) return;
  if (run.posted) observers_.tell(Event::req_remove_from_posted_q, run.transfer);
  if (run.receiving) observers_.tell(Event::req_xfer_end, run.transfer);
  observers_.tell(Event::req_complete, run.transfer);
}

void Tap::released(const Request& request) noexcept {
  Run& run = runs_[request.id()];
  if (!std::exchange(run.notified, true)) observers_.tell(Event::req_notify, run.transfer);
}

void Tap::take_on(Run& run, const Transfer& message) noexcept {
  run.posted = false;
  run.receiving = true;
  run.transfer.protocol = message.protocol;
  run.transfer.peer = message.peer;
  run.transfer.envelope = message.envelope;
  run.transfer.bytes = std::min(run.transfer.bytes, message.bytes);
  run.transfer.number = message.number;
}

void Tap::hand_over(const Message& message, Run& run) {
  take_on(run, messages_.extract(&message).mapped());
  observers_.tell(Event::req_match_unex, run.transfer);
  observers_.tell(Event::req_xfer_begin, run.transfer);
}

void gather_reports(std::vector<observer::Report> reports, observer::Place place) {
  const auto line = make_ref<ReportLine>(place);
  for (int tag = 0; tag < std::ssize(reports); ++tag) {
    auto& [observer, part] = reports[tag];
    if (place.rank != 0) {
      send(Buffer::of_bytes(part.data(), part.size()), {*line, 0, tag});
      continue;
    }
    observer->gather(0, part);
    for (int rank = 1; rank < place.ranks; ++rank) {
      part.resize(probe({*line, rank, tag}, Patience::wait)->size);
      receive(Buffer::of_bytes(part.data(), part.size()), {*line, rank, tag});
      observer->gather(rank, part);
    }
    observer->report();
  }
}

}  // namespace weft::pml
