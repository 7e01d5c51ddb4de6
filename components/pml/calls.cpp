#include <array>

#include <weft/core/pooled.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/pml/calls.hpp>
#include <weft/request/buffered_space.hpp>

namespace weft::pml {

Pml* selected = nullptr;
constinit progress::Subject last_missed_probe;
constinit Immortal<Registry<Object<Claimed>>> Claimed::registry;

namespace {

/// A short message with gaps is packed first, so that it can go the way that needs no request.
bool try_send_packed(const Buffer& buffer, const Route& to) {
  alignas(64) std::array<std::byte, 4_KiB> packed;
  if (buffer.size() > packed.size()) return false;
  datatype::pack(buffer, 0, {packed.data(), buffer.size()});
  return selected->try_send(to.peer(), to.outgoing(), {packed.data(), buffer.size()});
}

}  // namespace

void detail::start_unusual(Request& request) {
  if (request::Operation* operation = request.operation()) {
    request.activate();
    return operation->start(request);
  }
  if (request.kind() == Kind::buffered_send && request.peer != proc_null) {
    request::BufferedSpace::for_send(*request.context()).require_room(request.buffer().size());
    if (!request.is_complete_for_pml()) selected->detach(request);
  }
  request.activate();
  request.status = request.kind() == Kind::receive ? proc_null_status : Status{};
  request.peer == proc_null ? request.complete() : selected->send(request);
}

Request* isend_with_request(const Buffer& buffer, const Route& to, Kind kind, Sender sender) {
  if (to.rank == proc_null) return nullptr;
  if (kind == Kind::standard_send && !buffer.contiguous() && try_send_packed(buffer, to)) return nullptr;
  if (kind == Kind::buffered_send) request::BufferedSpace::for_send(to.context).require_room(buffer.size());
  Request& request = prepare(kind, buffer, to);
  if (sender == Sender::waits && kind != Kind::buffered_send) request.attend();
  request.activate();
  request.status = {};
  selected->send(request);
  return &request;
}

void retire_and_throw(Request& request) {
  const MpiError failure = *request.failure();
  request.retire();
  throw MpiError(failure);
}

void cancel(Request& request) {
  if (request::Operation* operation = request.operation()) return operation->cancel(request);
  selected->cancel(request);
}

Message& detail::await_message(const Route& from) {
  const Envelope pattern = from.incoming();
  const Peer peer = from.peer();
  Message* message = nullptr;
  progress::wait_until(
      [&] {
        return (message = selected->find(pattern)) != nullptr || selected->failure_on(from.context, peer) != nullptr;
      },
      {.context = from.context.id(), .peer = peer, .tag = from.tag});
  if (message == nullptr) throw MpiError(*selected->failure_on(from.context, peer));
  return *message;
}

Ref<Claimed> claim(Context& context, Message& message) {
  auto claimed = make_ref<Claimed>(context, message);
  selected->claim(message);
  return claimed;
}

void* Claimed::operator new(std::size_t size) { return Pooled<Claimed>::operator new(size); }
void Claimed::operator delete(void* memory) noexcept { Pooled<Claimed>::operator delete(memory); }

Request& Claimed::ireceive(const Buffer& buffer) {
  Request& request = prepare(Kind::receive, buffer, {*context_, message_.envelope.source, message_.envelope.tag});
  request.activate();
  selected->receive_claimed(request, message_);
  return request;
}

}  // namespace weft::pml
