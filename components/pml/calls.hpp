// Point-to-point calls on the selected PML, for the entry points and the collectives. Arguments have been checked.
// Ranks are those of Context::peers(), or proc_null; a receive also takes any_source and any_tag.
#pragma once

#include <weft/context/context.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/pml/pml.hpp>
#include <weft/request/request.hpp>

namespace weft::pml {

using datatype::Buffer;
using request::Kind;
using request::Status;

/// Set for as long as the Layer lives.
extern Pml* selected;
/// What the last probe that did not wait, and found nothing, was looking for.
extern progress::Subject last_missed_probe;

/// The other end of a send or receive.
struct Route {
  Context& context;
  int rank;
  int tag;
  Channel channel = Channel::user;

  Peer peer() const noexcept { return rank < 0 ? rank : context.peers().world_rank(rank); }
  Envelope outgoing() const noexcept { return {wire_context(), context.rank(), tag}; }
  Envelope incoming() const noexcept {
    int wanted = tag;
    asm("" : "+r"(wanted));  // GCC may otherwise reload a spilled tag by a wider load, which stalls
    return {wire_context(), rank, wanted};
  }

 private:
  std::uint64_t wire_context() const noexcept { return context.context_id() << 1 | static_cast<unsigned>(channel); }
};

inline constexpr Status proc_null_status{proc_null, any_tag, 0};

/// An inactive send or receive.
inline Request& prepare(Kind kind, const Buffer& buffer, const Route& route) {
  Request& request = Request::make(kind, route.context, buffer);
  if (kind == Kind::receive) {
    request.envelope = route.incoming();
  } else {
    matching::store_whole(request.envelope, route.outgoing());
  }
  request.peer = route.peer();
  return request;
}

namespace detail {
void start_unusual(Request& request);
Message& await_message(const Route& from);
}  // namespace detail

/// Starts an inactive request of any kind. If this throws, the request is still inactive.
inline void start(Request& request) {
  if (request.kind() == Kind::receive && request.peer != proc_null) {
    request.activate();
    selected->receive(request);
  } else if (request.kind() == Kind::standard_send && request.peer != proc_null) {
    request.activate();
    request.status = {};
    selected->send(request);
  } else {
    detail::start_unusual(request);
  }
}

/// What the calling thread does once a send has started.
enum class Sender : bool { may_leave, waits };

/// Returns null if the send is complete already.
[[gnu::always_inline]] inline Request* isend(const Buffer& buffer, const Route& to, Kind kind = Kind::standard_send,
                                             Sender sender = Sender::may_leave) {
  Request* isend_with_request(const Buffer&, const Route&, Kind, Sender);
  if (kind == Kind::standard_send && buffer.contiguous() && to.rank != proc_null &&
      selected->try_send(to.peer(), to.outgoing(), {buffer.data(), buffer.size()})) [[likely]] {
    return nullptr;
  }
  // Copies, so that the fast path keeps its registers.
  return isend_with_request(Buffer(buffer), Route(to), kind, sender);
}

inline Request& ireceive(const Buffer& buffer, const Route& from) {
  Request& request = prepare(Kind::receive, buffer, from);
  start(request);
  return request;
}

/// Waits for a request, retires it, and throws its failure if it has one. `status` is filled in either way.
[[gnu::always_inline]] inline void finish(Request& request, Status* status = nullptr) {
  [[noreturn]] void retire_and_throw(Request&);
  request.wait();
  if (status != nullptr) *status = request.status;
  if (request.failure() != nullptr) [[unlikely]] {
    retire_and_throw(request);
  }
  request.retire();
}

[[gnu::always_inline]] inline void send(const Buffer& buffer, const Route& to, Kind kind = Kind::standard_send) {
  if (Request* request = isend(buffer, to, kind, Sender::waits)) [[unlikely]] {
    finish(*request);
  }
  progress::flush();
}

/// A blocking receive of a message that has come already. False if there is none that can be had so simply.
[[gnu::always_inline]] inline bool try_receive(const Buffer& buffer, const Route& from, Status& status) {
  if (!buffer.contiguous() || !selected->try_receive(from.incoming(), {buffer.data(), buffer.size()}, status)) {
    return false;
  }
  progress::flush();
  return true;
}

inline void receive(const Buffer& buffer, const Route& from, Status* status = nullptr) {
  finish(ireceive(buffer, from), status);
}

/// For an active request of any kind.
void cancel(Request& request);

enum class Patience : bool { test, wait };

/// The message that a receive would match, or null if a test finds none. The rank is not proc_null.
[[gnu::always_inline]] inline Message* probe(const Route& from, Patience patience) {
  const Envelope pattern = from.incoming();
  if (Message* message = selected->find(pattern)) return message;
  if (patience == Patience::wait) return &detail::await_message(Route(from));
  if (progress::poll_politely([pattern] { return selected->find(pattern) != nullptr; })) {
    if (Message* message = selected->find(pattern)) return message;
  }
  last_missed_probe.context = from.context.id();
  last_missed_probe.peer = from.peer();
  if (const MpiError* failure = selected->failure_on(from.context, from.peer())) throw MpiError(*failure);
  return nullptr;
}

/// A message taken by a matched probe: what an MPI_Message stands for.
class Claimed final : public Object<Claimed> {
 public:
  Claimed(Context& context, Message& message) : context_(&context), message_(message) {}

  Context& context() const noexcept { return *context_; }
  // Once one of these has taken the message, the only thing left to do is to release this.
  bool try_receive(const Buffer& buffer, Status& status) {
    status = message_.status();
    return buffer.contiguous() && selected->try_receive_claimed(message_, {buffer.data(), buffer.size()});
  }
  Request& ireceive(const Buffer& buffer);

  // Not inline, so that the ABI libraries use the same pool.
  static void* operator new(std::size_t size);
  static void operator delete(void* memory) noexcept;

  static Immortal<Registry<Object<Claimed>>> registry;

 private:
  Ref<Context> context_;
  Message& message_;
};

/// Takes the message that a probe has just found.
Ref<Claimed> claim(Context& context, Message& message);

}  // namespace weft::pml
