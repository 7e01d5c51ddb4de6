// The calls that start, complete and free requests. They work on the caller's handles and statuses in place.
#pragma once

#include <cstddef>
#include <span>

#include <weft/api/abi/handles.hpp>
#include <weft/api/abi/status.hpp>
#include <weft/pml/calls.hpp>

namespace weft::api {

using RequestHandles = std::span<MPI_Request>;

/// Whether a call that finds a request complete retires it, as a wait or test does, or only reads its status.
enum class Reading : bool { retire, keep };

inline bool is_finished_send(MPI_Request handle) noexcept { return handle == request_handle(nullptr); }

/// Null for MPI_REQUEST_NULL, and for a send that finished at once.
inline Request* find_request(MPI_Request handle, const char* name) {
  if (is_finished_send(handle) || handle == MPI_REQUEST_NULL) return nullptr;
  Request* request = Request::find(bits_of(handle) - first_handle(Tag::request));
  if (request == nullptr) throw_bad_handle(Tag::request, bits_of(handle), name);
  return request;
}

namespace detail {
void conclude_unusual(MPI_Request& handle, Request* request, MPI_Status* status, Reading reading);
void wait_for_rest(RequestHandles handles, MPI_Status* statuses, std::size_t first);
[[noreturn, gnu::cold]] void throw_unstartable(MPI_Request handle, const char* name);
/// Has the error go to the handler of the request's communicator.
[[noreturn, gnu::cold]] void throw_for(const Request& request, const MpiError& error);

/// Concludes a null request, or a complete send or receive that went as asked. Does nothing and returns false for any
/// other.
inline bool conclude_usual(MPI_Request& handle, Request* request, MPI_Status* status) noexcept {
  if (request == nullptr) {
    handle == MPI_REQUEST_NULL ? write_empty_status(status) : write_status(status, {});
    handle = MPI_REQUEST_NULL;
    return true;
  }
  if (!request->went_as_asked()) [[unlikely]] {
    return false;
  }
  write_status(status, request->status);
  if (!request->is_persistent()) handle = MPI_REQUEST_NULL;
  request->retire();
  return true;
}
}  // namespace detail

/// Gives the status of a request that is complete, inactive or null, and retires it. Throws if it failed.
inline void conclude(MPI_Request& handle, Request* request, MPI_Status* status) {
  if (!detail::conclude_usual(handle, request, status))
    detail::conclude_unusual(handle, request, status, Reading::retire);
}

/// Ends a blocking call that began as a request.
[[gnu::always_inline]] inline void await(Request& request, MPI_Status* status) {
  request.wait();
  write_status(status, request.status);
  pml::finish(request);
}

inline void wait(MPI_Request& handle, MPI_Status* status) {
  Request* request = find_request(handle, "request");
  request != nullptr ? request->wait() : progress::flush();
  conclude(handle, request, status);
}

/// Polls if the request is not complete yet.
inline bool becomes_complete(const Request* request) {
  if (request == nullptr || request->is_complete()) {
    progress::flush();
    return true;
  }
  progress::poll_politely([request] { return request->is_complete(); });
  return request->is_complete();
}

// The tests set their flag first, since it holds even if the request turns out to have failed.

inline void test(MPI_Request& handle, int& flag, MPI_Status* status) {
  Request* request = find_request(handle, "request");
  flag = becomes_complete(request) ? 1 : 0;
  if (flag != 0) conclude(handle, request, status);
}

inline MPI_Status* nth_status(MPI_Status* statuses, std::size_t n) noexcept {
  return is_ignored(statuses) ? statuses : statuses + n;
}

inline void wait_all(RequestHandles handles, MPI_Status* statuses) {
  progress::flush();
  for (std::size_t i = 0; i < handles.size(); ++i) {
    Request* request = find_request(handles[i], "an element of requests");
    if (request != nullptr && !request->is_complete()) request->wait();
    if (!detail::conclude_usual(handles[i], request, nth_status(statuses, i))) [[unlikely]] {
      return detail::wait_for_rest(handles, statuses, i);
    }
  }
}

void test_all(RequestHandles handles, int& flag, MPI_Status* statuses, Reading reading);
/// `flag` says that a request was complete or that none is active. `index` is MPI_UNDEFINED unless one was complete.
void complete_any(RequestHandles handles, int& index, int& flag, MPI_Status* status, pml::Patience patience,
                  Reading reading);
inline void wait_any(RequestHandles handles, int& index, MPI_Status* status) {
  int flag = 0;
  complete_any(handles, index, flag, status, pml::Patience::wait, Reading::retire);
}
/// `count` becomes MPI_UNDEFINED if no request is active.
void complete_some(RequestHandles handles, int& count, std::span<int> indices, MPI_Status* statuses,
                   pml::Patience patience, Reading reading);
void get_status(MPI_Request handle, int& flag, MPI_Status* status);
/// Takes the engine lock itself, and makes no progress.
bool is_complete(MPI_Request handle) noexcept;

inline void start(MPI_Request handle, const char* name) {
  Request* request = find_request(handle, name);
  if (request == nullptr || !request->is_persistent() || request->is_active()) detail::throw_unstartable(handle, name);
  try {
    pml::start(*request);
  } catch (const MpiError& error) {
    detail::throw_for(*request, error);
  }
}

inline void start_all(RequestHandles handles) {
  for (const MPI_Request handle : handles) start(handle, "an element of requests");
}

void cancel(MPI_Request handle);
void free_request(MPI_Request& handle);

}  // namespace weft::api
