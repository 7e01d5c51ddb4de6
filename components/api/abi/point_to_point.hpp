// The point-to-point calls that give a status, or a message's handle.
#pragma once

#include <optional>

#include <weft/api/abi/requests.hpp>
#include <weft/api/calls/point_to_point.hpp>

namespace weft::api {

[[gnu::always_inline]] inline void receive(const Buffer& buffer, const pml::Route& from, MPI_Status* status) {
  if (request::Status received; pml::try_receive(buffer, from, received)) return write_status(status, received);
  await(pml::ireceive(buffer, from), status);
}

[[gnu::always_inline]] inline void send_and_receive(const Buffer& out, const pml::Route& to, const Buffer& in,
                                                    const pml::Route& from, MPI_Status* status) {
  // At the edge of a grid one side or both are null.
  Request* sending = to.rank == proc_null ? nullptr : pml::isend(out, to, pml::Kind::standard_send, pml::Sender::waits);
  if (from.rank == proc_null && sending == nullptr) {
    progress::flush();
    return write_status(status, pml::proc_null_status);
  }
  Request& receiving = pml::ireceive(in, from);
  if (sending != nullptr) [[unlikely]] {
    finish_send_beside(*sending, receiving);
  }
  await(receiving, status);
}

[[gnu::always_inline]] inline void send_and_replace(const Buffer& buffer, const pml::Route& to, const pml::Route& from,
                                                    MPI_Status* status) {
  Request* sending = pml::isend(buffer, to, pml::Kind::standard_send, pml::Sender::waits);
  await(sending == nullptr ? pml::ireceive(buffer, from) : start_replacement(buffer, sending, from), status);
}

[[gnu::always_inline]] inline bool probe(const pml::Route& from, pml::Patience patience, MPI_Status* status) {
  if (from.rank == proc_null) {
    write_status(status, pml::proc_null_status);
    return true;
  }
  const pml::Message* found = pml::probe(from, patience);
  if (found != nullptr) write_status(status, found->status());
  return found != nullptr;
}

[[gnu::always_inline]] inline bool matched_probe(const pml::Route& from, pml::Patience patience, MPI_Message& message,
                                                 MPI_Status* status) {
  if (from.rank == proc_null) {
    message = MPI_MESSAGE_NO_PROC;
    write_status(status, pml::proc_null_status);
    return true;
  }
  pml::Message* found = pml::probe(from, patience);
  message = found != nullptr ? hand_out(pml::claim(from.context, *found)) : MPI_MESSAGE_NULL;
  if (found != nullptr) write_status(status, found->status());
  return found != nullptr;
}

/// Starts the receive of a probed message, and nulls its handle.
inline Request& start_matched_receive(const Buffer& buffer, MPI_Message* message) {
  if (pointee(message, "message") == MPI_MESSAGE_NO_PROC) {
    require_running();
    *message = MPI_MESSAGE_NULL;
    return pml::ireceive(buffer, {*world::comm_self, proc_null, any_tag});
  }
  Request& request = resolve<pml::Claimed>(*message, "message").ireceive(buffer);
  take_back<pml::Claimed>(message);
  return request;
}

/// Its errors go to the communicator of the message.
inline void matched_receive(const Buffer& buffer, MPI_Message* message, MPI_Status* status) {
  pml::Claimed* claimed = find_object<pml::Claimed>(pointee(message, "message"));
  if (request::Status received; claimed != nullptr && claimed->try_receive(buffer, received)) {
    take_back<pml::Claimed>(message);
    write_status(status, received);
    return progress::flush();
  }
  MPI_Request handle = request_handle(&start_matched_receive(buffer, message));
  wait(handle, status);
}

inline void attach_buffer(const Context* owner, void* address, std::size_t size) {
  if (address == MPI_BUFFER_AUTOMATIC) return attach_space(owner, std::nullopt);
  if (address == nullptr && size > 0) throw MpiError(ErrorClass::buffer, "buffer is a null pointer");
  attach_space(owner, WritableBytes(static_cast<std::byte*>(address), size));
}

inline void detach_buffer(const Context* owner, void*& address, std::int64_t& size) {
  const request::BufferedSpace::Memory memory = detach_space(owner);
  address = memory ? memory->data() : MPI_BUFFER_AUTOMATIC;
  size = memory ? static_cast<std::int64_t>(memory->size()) : 0;
}

}  // namespace weft::api
