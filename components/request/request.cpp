#include <vector>

#include <weft/request/request.hpp>

namespace weft::request {

constinit Immortal<Registry<Request>> Request::registry;
Request* Request::spare_ = nullptr;

Request& Request::make(std::unique_ptr<Operation> operation, Context* context) {
  Request& request = take();
  request.kind_ = Kind::operation;
  request.operation_ = std::move(operation);
  request.status = {};
  request.context_ = context;
  if (context != nullptr) context->retain();
  return request;
}

void Request::complete_for_user() noexcept {
  state_ &= ~awaited;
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
