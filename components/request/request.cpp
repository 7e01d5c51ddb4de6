#include <vector>

#include <weft/request/request.hpp>

namespace weft::request {

constinit Immortal<Registry<Request>> Request::registry;
Request* Request::spare_ = nullptr;
Watcher* Request::watcher = nullptr;

Request& Request::make(std::unique_ptr<Operation> operation, Context* context) {
  Request& request = take();
  request.kind_ = Kind::operation;
  request.operation_ = std::move(operation);
  request.status = {};
  request.context_ = context;
  if (context != nullptr) context->retain();
  return request;
}

std::vector<const Request*> Request::all_active() {
  std::vector<const Request*> requests;
  for (ObjectId id = finished_send + 1; const Request* request = registry->find(id); ++id) {
    if (request->is_active() && !request->has(freed)) requests.push_back(request);
  }
  return requests;
}

std::string Request::describe(std::string_view other_end) const {
  const std::string place = context_ != nullptr ? " on " + context_->title() : "";
  if (kind_ == Kind::operation) return "a nonblocking operation" + place;
  const bool receives = kind_ == Kind::receive;
  const std::string party =
      fmt::format("{} {}", receives ? "from" : "to", other_end.empty() ? describe_rank(peer) : other_end);
  if (envelope.channel() == Channel::collective) {
    return fmt::format("a collective's message {}{}", party, place);
  }
  return fmt::format("a {} of {} bytes {} with {}{}", receives ? "receive" : "send", buffer_.size(), party,
                     describe_tag(envelope.tag), place);
}

void Request::retire_watched() noexcept {
  if (watcher != nullptr) watcher->released(*this);
  if (!is_persistent()) let_go();
}

void Request::complete_for_user() noexcept {
  state_ &= ~awaited;
  if (has(watched) && watcher != nullptr) watcher->completed(*this);
  if (has(calls_back)) {
    state_ &= ~calls_back;
    callback_(*this, callback_data_);
  }
}

void Request::complete_for_pml() noexcept {
  state_ &= ~in_flight;
  if (has(freed)) recycle();
}

void Request::mark_failed(const MpiError& error) {
  if (has(failed)) return;
  failure_ = std::make_unique<MpiError>(error);
  state_ |= failed;
}

void Request::fail(const MpiError& error) {
  status = {};
  mark_failed(error);
  complete();
}

// Requests keep their ids while they are pooled, so the registry is touched only here.
void Request::grow() {
  constexpr std::size_t slab_size = 128;
  static constinit Immortal<std::vector<std::unique_ptr<Request[]>>> slabs;
  if (slabs->empty()) registry->add(nullptr);  // finished_send
  Request* slab = slabs->emplace_back(new Request[slab_size]).get();
  for (std::size_t i = 0; i < slab_size; ++i) slab[i].id_ = registry->add(&slab[i]);
  for (std::size_t i = slab_size; i-- > 0;) slab[i].links.next_key = std::exchange(spare_, &slab[i]);
}

void Request::drop_operation() noexcept {
  operation_.reset();
  if (context_ != nullptr) context_->release();
}

}  // namespace weft::request
