#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <weft/api/abi/error_handling.hpp>
#include <weft/api/abi/generalized.hpp>
#include <weft/api/abi/requests.hpp>
#include <weft/progress/lock.hpp>

namespace weft::api {
namespace {

constexpr const char* element_name = "an element of requests";

enum class State : std::uint8_t { idle, pending, complete };

State state_of(MPI_Request handle, const Request* request) noexcept {
  if (request == nullptr) return is_finished_send(handle) ? State::complete : State::idle;
  if (!request->is_complete()) return State::pending;
  return request->is_active() ? State::complete : State::idle;
}

/// For a handle that has been checked. Should another thread have freed it since, it counts as idle.
State state_of(MPI_Request handle) noexcept {
  return state_of(handle, Request::find(bits_of(handle) - first_handle(Tag::request)));
}

Failure failure_in(const Request& request, const MpiError& error) {
  return {code_of(error.error_class()), error.what(), request.context()};
}

/// Gives the status of any request that is not pending, and returns its failure if it has one.
std::optional<Failure> settle(MPI_Request& handle, Request* request, MPI_Status* status, Reading reading) {
  const bool retiring = reading == Reading::retire;
  if (request == nullptr || !request->is_active()) {
    write_empty_status(status);
    if (retiring && request == nullptr) handle = MPI_REQUEST_NULL;
    return std::nullopt;
  }
  std::optional<Failure> failure;
  write_status(status, request->status, request->is_cancelled());
  if (const MpiError* error = request->failure()) {
    failure = failure_in(*request, *error);
  } else if (const int code = generalized::conclude(*request, status, retiring); code != MPI_SUCCESS) {
    failure = Failure{code, fmt::format("a callback of the generalized request returned the error code {}", code)};
  }
  if (retiring) {
    if (!request->is_persistent()) handle = MPI_REQUEST_NULL;
    request->retire();
  }
  return failure;
}

/// Fills an array of statuses. Their MPI_ERROR fields are set only if some request has failed.
class Statuses {
 public:
  Statuses(MPI_Status* statuses, Reading reading, std::size_t filled = 0) noexcept
      : statuses_(statuses), reading_(reading), filled_(filled) {}

  void add(MPI_Request& handle, Request* request, std::size_t index) {
    MPI_Status* status = nth_status(statuses_, filled_);
    if (first_failure_ || reading_ == Reading::keep || !detail::conclude_usual(handle, request, status)) [[unlikely]] {
      add_unusual(handle, request, index);
    }
    ++filled_;
  }

  void throw_any_failure() {
    if (first_failure_) throw Failure(std::move(*first_failure_));
  }

 private:
  [[gnu::noinline]] void add_unusual(MPI_Request& handle, Request* request, std::size_t index) {
    std::optional<Failure> failure = settle(handle, request, nth_status(statuses_, filled_), reading_);
    if (failure && !first_failure_) {
      first_failure_ =
          Failure{MPI_ERR_IN_STATUS, fmt::format("request {}: {}", index, failure->text), failure->context};
      for (std::size_t earlier = 0; earlier < filled_; ++earlier) set_error(earlier, MPI_SUCCESS);
    }
    if (first_failure_) set_error(filled_, failure ? failure->code : MPI_SUCCESS);
  }

  void set_error(std::size_t n, int code) noexcept {
    if (!is_ignored(statuses_)) statuses_[n].MPI_ERROR = code;
  }

  MPI_Status* statuses_;
  Reading reading_;
  std::size_t filled_;
  std::optional<Failure> first_failure_;
};

/// Where the latest completions stood in the long arrays that were searched, so that the next search or a wait need
/// not go through thousands of requests. All arrays share it, so an entry is a hint, to be checked.
class Completions {
 public:
  void watch(Request& request, std::size_t index) noexcept {
    request.on_completion(record, reinterpret_cast<void*>(index));
  }

  /// The next entry from `cursor` on that is complete in `handles`.
  std::optional<std::size_t> find(RequestHandles handles, std::uint64_t& cursor) const noexcept {
    if (has_lost(cursor)) cursor = recorded_ - capacity;
    while (cursor < recorded_) {
      const std::size_t index = indices_[cursor++ % capacity];
      if (index < handles.size() && state_of(handles[index]) == State::complete) return index;
    }
    return std::nullopt;
  }

  bool has_lost(std::uint64_t cursor) const noexcept { return recorded_ - cursor > capacity; }
  std::uint64_t end() const noexcept { return recorded_; }

  /// The first entry that no search has looked at.
  std::uint64_t unread = 0;
  /// Where the next pass over a long array begins, since neighbours tend to complete together.
  std::size_t resume_at = 0;

 private:
  static constexpr std::size_t capacity = 4096;
  static void record(Request& request, void* index) noexcept;

  std::uint64_t recorded_ = 0;
  std::array<std::uint32_t, capacity> indices_{};
};

constinit Completions completions;

void Completions::record(Request& /*request*/, void* index) noexcept {
  completions.indices_[completions.recorded_++ % capacity] = reinterpret_cast<std::uintptr_t>(index);
}

/// Looks for one complete request in an array.
class Search {
 public:
  explicit Search(RequestHandles handles) noexcept : handles_(handles) {}

  /// Nothing if no request is active, or if none is complete and this is a test.
  std::optional<std::size_t> run(pml::Patience patience) {
    is_long() ? check_in_stretches() : check(0, handles_.size());
    if (!found_ && any_pending_) {
      if (patience == pml::Patience::wait) {
        progress::wait_until([this] { return look_again(); });
      } else {
        progress::poll_politely();
        look_again();
      }
    }
    progress::flush();
    return found_;
  }

  bool any_pending() const noexcept { return any_pending_; }

 private:
  /// Looking through this many requests costs less than watching them.
  static constexpr std::size_t stretch = 64;
  bool is_long() const noexcept { return handles_.size() > stretch; }

  void check(std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end && !found_; ++index) {
      Request* request = find_request(handles_[index], element_name);
      const State state = state_of(handles_[index], request);
      if (state == State::complete) found_ = index;
      if (state != State::pending) continue;
      any_pending_ = true;
      if (is_long()) completions.watch(*request, index);
    }
  }

  /// Polls between stretches, so that a message for a request that is watched already need not wait for the rest.
  void check_in_stretches() {
    std::size_t& position = completions.resume_at;
    cursor_ = completions.end();
    found_ = completions.find(handles_, completions.unread);
    for (std::size_t left = handles_.size(); left > 0 && !found_;) {
      if (position >= handles_.size()) position = 0;
      const std::size_t length = std::min({stretch, left, handles_.size() - position});
      check(position, position + length);
      position = found_ ? *found_ + 1 : position + length;
      left -= length;
      if (!found_ && progress::poll() > 0) found_ = completions.find(handles_, completions.unread);
    }
  }

  bool look_again() noexcept {
    if (found_) return true;
    if (is_long() && !completions.has_lost(cursor_)) {
      found_ = completions.find(handles_, cursor_);
    } else {
      cursor_ = completions.end();
      const auto complete = std::find_if(handles_.begin(), handles_.end(),
                                         [](MPI_Request handle) { return state_of(handle) == State::complete; });
      if (complete != handles_.end()) found_ = complete - handles_.begin();
    }
    return found_.has_value();
  }

  RequestHandles handles_;
  std::optional<std::size_t> found_;
  bool any_pending_ = false;
  std::uint64_t cursor_ = 0;
};

/// Null for a send that finished at once.
Request* find_real_request(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) throw_bad_handle(Tag::request, bits_of(handle), "request");
  return find_request(handle, "request");
}

}  // namespace

void detail::conclude_unusual(MPI_Request& handle, Request* request, MPI_Status* status, Reading reading) {
  if (std::optional<Failure> failure = settle(handle, request, status, reading)) throw Failure(std::move(*failure));
}

void detail::wait_for_rest(RequestHandles handles, MPI_Status* statuses, std::size_t first) {
  Statuses results(statuses, Reading::retire, first);
  for (std::size_t i = first; i < handles.size(); ++i) {
    Request* request = find_request(handles[i], element_name);
    if (request != nullptr) request->wait();
    results.add(handles[i], request, i);
  }
  results.throw_any_failure();
}

void detail::throw_unstartable(MPI_Request handle, const char* name) {
  if (handle == MPI_REQUEST_NULL) throw_bad_handle(Tag::request, bits_of(handle), name);
  const Request* request = find_request(handle, name);
  throw Failure{MPI_ERR_REQUEST,
                fmt::format("{} is {}", name,
                            request != nullptr && request->is_persistent() ? "active already" : "not persistent"),
                request != nullptr ? request->context() : nullptr};
}

void detail::throw_for(const Request& request, const MpiError& error) { throw failure_in(request, error); }

void test_all(RequestHandles handles, int& flag, MPI_Status* statuses, Reading reading) {
  flag = 0;
  progress::flush();
  bool polled = false;
  for (const MPI_Request handle : handles) {
    const Request* request = find_request(handle, element_name);
    if (request == nullptr || request->is_complete()) continue;
    if (std::exchange(polled, true) || !becomes_complete(request)) return;
  }
  flag = 1;
  Statuses results(statuses, reading);
  for (std::size_t i = 0; i < handles.size(); ++i) results.add(handles[i], find_request(handles[i], element_name), i);
  results.throw_any_failure();
}

void complete_any(RequestHandles handles, int& index, int& flag, MPI_Status* status, pml::Patience patience,
                  Reading reading) {
  Search search(handles);
  const std::optional<std::size_t> found = search.run(patience);
  index = found ? static_cast<int>(*found) : MPI_UNDEFINED;
  flag = found || !search.any_pending() ? 1 : 0;
  if (!found) {
    if (flag != 0) write_empty_status(status);
    return;
  }
  MPI_Request& handle = handles[*found];
  Request* request = find_request(handle, element_name);
  reading == Reading::retire ? conclude(handle, request, status)
                             : detail::conclude_unusual(handle, request, status, reading);
}

void complete_some(RequestHandles handles, int& count, std::span<int> indices, MPI_Status* statuses,
                   pml::Patience patience, Reading reading) {
  // The poll comes first, so that a request that is always complete cannot keep the others from completing.
  if (patience == pml::Patience::test) {
    progress::poll_politely();
    progress::flush();
  } else {
    progress::poll();
    Search(handles).run(patience);
  }
  Statuses results(statuses, reading);
  std::size_t completed = 0;
  bool any_active = false;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    Request* request = find_request(handles[i], element_name);
    const State state = state_of(handles[i], request);
    any_active |= state != State::idle;
    if (state != State::complete) continue;
    indices[completed++] = static_cast<int>(i);
    results.add(handles[i], request, i);
  }
  count = any_active ? static_cast<int>(completed) : MPI_UNDEFINED;
  results.throw_any_failure();
}

void get_status(MPI_Request handle, int& flag, MPI_Status* status) {
  Request* request = find_request(handle, "request");
  flag = becomes_complete(request) ? 1 : 0;
  if (flag != 0) detail::conclude_unusual(handle, request, status, Reading::keep);
}

bool is_complete(MPI_Request handle) noexcept {
  const progress::Guard engine_lock;
  return state_of(handle) != State::pending;
}

void cancel(MPI_Request handle) {
  Request* request = find_real_request(handle);
  if (request == nullptr || !request->is_active()) return;
  try {
    pml::cancel(*request);
  } catch (const MpiError& error) {
    detail::throw_for(*request, error);
  }
}

void free_request(MPI_Request& handle) {
  Request* request = find_real_request(handle);
  handle = MPI_REQUEST_NULL;
  if (request == nullptr) return;
  const int code = generalized::abandon(*request);
  request->free();
  if (code != MPI_SUCCESS) throw CallbackFailure{code};
}

}  // namespace weft::api
