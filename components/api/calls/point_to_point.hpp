// The point-to-point calls that the PML does not offer as they are.
#pragma once

#include <weft/api/calls/arguments.hpp>
#include <weft/pml/calls.hpp>
#include <weft/request/buffered_space.hpp>

namespace weft::api {

/// An inactive request that can be started again and again.
inline Request* persistent(request::Kind kind, const Buffer& buffer, const pml::Route& route) {
  Request& request = pml::prepare(kind, buffer, route);
  request.make_persistent();
  return &request;
}

/// Waits for the send of an MPI_Sendrecv and retires it. If it has failed, the receive fails in its place.
void finish_send_beside(Request& sending, Request& receiving);

/// One request for a send and a receive, with the status of the receive.
Request& start_exchange(const Buffer& out, const pml::Route& to, const Buffer& in, const pml::Route& from);
/// The same, where what arrives replaces what is being sent. `sending` is what pml::isend() gave.
Request& start_replacement(const Buffer& buffer, Request* sending, const pml::Route& from);

// The space for buffered sends. A null `owner` is the process.

void attach_space(const Context* owner, request::BufferedSpace::Memory memory);
/// Gives no bytes if nothing is attached, so that a library may borrow the place without knowing.
request::BufferedSpace::Memory detach_space(const Context* owner);
/// Null if there is nothing to wait for.
Request* start_flush(Context* owner);
void flush_space(Context* owner);

}  // namespace weft::api
