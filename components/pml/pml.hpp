// What a protocol plugin (PML) implements. Everything is called under the engine lock, and nothing waits.
#pragma once

#include <cstddef>
#include <vector>

#include <weft/btl/transport.hpp>
#include <weft/core/object.hpp>
#include <weft/matching/envelope.hpp>
#include <weft/matching/unexpected.hpp>
#include <weft/request/request.hpp>

namespace weft::pml {

using btl::Peer;
using matching::Envelope;
using request::Request;

/// A message that has arrived and has no receive yet. The PML owns it.
struct Message : matching::Unexpected {
  std::size_t size;

  request::Status status() const noexcept { return {envelope.source, envelope.tag, size}; }
};

/// Gives MPI's point-to-point semantics over the transports. Requests come to it active, and never with proc_null.
/// It takes what the transports receive, and is polled after them.
class Pml : public btl::Receiver, public progress::Source {
 public:
  /// Sends a standard-mode message without a request if that can be done at once; otherwise does nothing.
  virtual bool try_send(Peer to, const Envelope& envelope, Bytes payload) = 0;
  virtual void send(Request& request) = 0;
  /// Receives a message without a request if all of it is here and fits; otherwise does nothing.
  virtual bool try_receive(Envelope pattern, WritableBytes into, request::Status& status) = 0;
  virtual void receive(Request& request) = 0;
  /// Completes the request as cancelled, now or later, unless it is too late for that.
  virtual void cancel(Request& request) = 0;
  /// Lets a buffered send go on without its request, which becomes complete for the PML.
  virtual void detach(Request& request) = 0;

  /// The message that a receive would match now, or null. Valid until the next call or poll.
  virtual Message* find(Envelope pattern) = 0;
  /// Hides a message that was just found from probes and receives, and keeps it for receive_claimed().
  virtual void claim(Message& message) = 0;
  /// Like try_receive().
  virtual bool try_receive_claimed(Message& message, WritableBytes into) = 0;
  virtual void receive_claimed(Request& request, Message& message) = 0;
  /// All messages that wait for a receive, oldest first. Valid until the next call or poll.
  virtual std::vector<const Message*> unexpected() = 0;
  /// Why nothing can come from this world rank any more; null if something can, or if `peer` names no one rank.
  virtual const MpiError* failure_of(Peer peer) const noexcept = 0;
  /// Why a receive on `context` may wait in vain. With any_source, the loss of any of its peers is a reason.
  const MpiError* failure_on(const Context& context, Peer peer) const {
    return has_losses_ ? loss_on(context, peer) : nullptr;
  }
  /// Connects to `peer`, so that its death will be noticed. Returns false if that was done before, or cannot be.
  virtual bool hail(Peer peer) = 0;

  /// Whether all traffic with `peer` goes through shared memory unprotected, so that a collective may do the same.
  virtual bool shares_memory_with(Peer peer) = 0;
  /// The paths that lead to `peer`, for the user to read. Like the above, throws if there are none.
  virtual std::string route_to(Peer peer) = 0;

  /// Whether every send has left, so that this rank may enter the job's last barrier.
  virtual bool drained() = 0;
  /// This rank has entered that barrier: from now on a peer that goes away may just have finished.
  virtual void begin_closing() {}

 protected:
  /// failure_on(), once `has_losses_` is set.
  virtual const MpiError* loss_on(const Context& context, Peer peer) const = 0;

  bool has_losses_ = false;
};

}  // namespace weft::pml
