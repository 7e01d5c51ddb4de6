#include <memory>
#include <utility>

#include <weft/api/calls/point_to_point.hpp>
#include <weft/datatype/convertor.hpp>

namespace weft::api {
namespace {

using request::BufferedSpace;

/// Completes its request when both a send and a receive have completed.
class Exchange final : public request::Operation {
 public:
  Exchange(const Buffer& out, const pml::Route& to, const Buffer& in, const pml::Route& from,
           std::unique_ptr<std::byte[]> copy)
      : copy_(std::move(copy)), sending_(pml::isend(out, to)), receiving_(pml::ireceive(in, from)) {}

  ~Exchange() override {
    if (sending_ != nullptr) sending_->free();
    receiving_.free();
  }

  void start(Request& request) override {
    whole_ = &request;
    for (Request* half : {sending_, &receiving_}) {
      if (half == nullptr || half->is_complete()) continue;
      ++halves_left_;
      half->on_completion([](Request& /*half*/, void* self) { static_cast<Exchange*>(self)->half_completed(); }, this);
    }
    if (halves_left_ == 0) complete();
  }

 private:
  void half_completed() {
    if (--halves_left_ == 0) complete();
  }

  void complete() {
    whole_->status = receiving_.status;
    for (const Request* half : {&receiving_, sending_}) {
      if (half != nullptr && half->failure() != nullptr) whole_->mark_failed(*half->failure());
    }
    whole_->complete();
  }

  std::unique_ptr<std::byte[]> copy_;  // of what is sent, if the receive overwrites it
  Request* sending_;
  Request& receiving_;
  Request* whole_ = nullptr;
  int halves_left_ = 0;
};

Request& launch(std::unique_ptr<Exchange> exchange, Context& context) {
  Request& request = Request::make(std::move(exchange), &context);
  pml::start(request);
  return request;
}

}  // namespace

void finish_send_beside(Request& sending, Request& receiving) {
  sending.wait();
  if (const MpiError* failure = sending.failure()) {
    receiving.mark_failed(*failure);
    pml::cancel(receiving);
  }
  sending.retire();
}

Request& start_exchange(const Buffer& out, const pml::Route& to, const Buffer& in, const pml::Route& from) {
  return launch(std::make_unique<Exchange>(out, to, in, from, nullptr), to.context);
}

Request& start_replacement(const Buffer& buffer, const pml::Route& to, const pml::Route& from) {
  if (to.rank == proc_null || from.rank == proc_null) return start_exchange(buffer, to, buffer, from);
  auto copy = std::make_unique_for_overwrite<std::byte[]>(buffer.size());
  datatype::pack(buffer, 0, {copy.get(), buffer.size()});
  const Buffer out = Buffer::of_bytes(copy.get(), buffer.size());
  return launch(std::make_unique<Exchange>(out, to, buffer, from, std::move(copy)), to.context);
}

void attach_space(const Context* owner, BufferedSpace::Memory memory) {
  require_running();
  BufferedSpace::attach(owner, memory);
}

BufferedSpace::Memory detach_space(const Context* owner) {
  return BufferedSpace::of(owner) != nullptr ? BufferedSpace::detach(owner) : WritableBytes();
}

Request* start_flush(Context* owner) {
  BufferedSpace* space = BufferedSpace::of(owner);
  return space != nullptr ? &space->flush(owner) : nullptr;
}

void flush_space(Context* owner) {
  if (Request* request = start_flush(owner)) pml::finish(*request);
}

}  // namespace weft::api
