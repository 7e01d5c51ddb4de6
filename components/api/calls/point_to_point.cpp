#include <memory>
#include <utility>

#include <weft/api/calls/point_to_point.hpp>
#include <weft/datatype/convertor.hpp>

namespace weft::api {
namespace {

using request::BufferedSpace;

/// Whether a receive has failed in a way that leaves some of its bytes unwritten.
bool is_lost(const Request& receive) noexcept {
  return receive.failure() != nullptr && receive.failure()->error_class() != ErrorClass::truncate;
}

/// Completes its request when both a send and a receive have completed.
class Exchange final : public request::Operation {
 public:
  /// `sending` may be null. With a `detour`, the message is received there, and stored in `in` once the send is over.
  Exchange(Request* sending, const Buffer& in, const pml::Route& from, std::unique_ptr<std::byte[]> detour = nullptr)
      : in_(in),
        type_(in.type),
        detour_(std::move(detour)),
        sending_(sending),
        receiving_(pml::ireceive(detour_ != nullptr ? Buffer::of_bytes(detour_.get(), in.size()) : in, from)) {}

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
    if (detour_ != nullptr && !is_lost(receiving_)) datatype::unpack(in_, 0, {detour_.get(), receiving_.status.bytes});
    for (const Request* half : {&receiving_, sending_}) {
      if (half != nullptr && half->failure() != nullptr) whole_->mark_failed(*half->failure());
    }
    whole_->complete();
  }

  Buffer in_;
  Ref<const Datatype> type_;
  std::unique_ptr<std::byte[]> detour_;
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
  return launch(std::make_unique<Exchange>(pml::isend(out, to), in, from), to.context);
}

Request& start_replacement(const Buffer& buffer, Request* sending, const pml::Route& from) {
  progress::flush();  // which may be all that the send needs
  const bool is_in_use = sending != nullptr && !sending->is_complete() && from.rank != proc_null;
  auto detour = is_in_use ? std::make_unique_for_overwrite<std::byte[]>(buffer.size()) : nullptr;
  return launch(std::make_unique<Exchange>(sending, buffer, from, std::move(detour)), from.context);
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
