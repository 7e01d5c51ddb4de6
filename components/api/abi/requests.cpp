#include <algorithm>
#include <optional>
#include <utility>

#include <weft/api/abi/error_handling.hpp>
#include <weft/api/abi/generalized.hpp>
#include <weft/api/abi/requests.hpp>
#include <weft/api/abi/watchlist.hpp>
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

constinit Immortal<Watchlists> watchlists;

/// Looks for complete requests in an array.
class Search {
 public:
  static constexpr std::size_t none = -1;

  explicit Search(RequestHandles handles) noexcept : handles_(handles) {}

  /// Returns `none` if there is none.
  std::size_t find_one() {
    begin_pass();
    if (gives_lowest()) return next_complete(0, handles_.size());
    const std::size_t first = std::min(list_->likeliest, handles_.size());
    std::size_t found = next_complete(first, handles_.size());
    if (found == none) found = next_complete(0, first);
    if (found != none) list_->likeliest = found + 1;
    return found;
  }

  /// Returns how many there are.
  std::size_t find_all(std::span<int> indices) {
    begin_pass();
    std::size_t count = 0;
    for (std::size_t i = next_complete(0, handles_.size()); i != none; i = next_complete(i + 1, handles_.size())) {
      indices[count++] = static_cast<int>(i);
    }
    return count;
  }

  // These follow a pass that found nothing.

  bool any_pending() const noexcept { return list_ != nullptr ? list_->any_pending() : any_pending_; }

  std::size_t wait_for_one() {
    std::size_t found = none;
    std::uint64_t completions = watchlists->completions();
    progress::wait_until([&] {
      const bool unchanged = std::exchange(completions, watchlists->completions()) == watchlists->completions();
      if (found == none && (list_ == nullptr || !unchanged)) found = look_again();
      return found != none;
    });
    return found;
  }

 private:
  /// Visiting this many requests costs less than watching them.
  static constexpr std::size_t few = 16;
  /// Up to this length, the manual promises the lowest index of those that are complete.
  static constexpr std::size_t longest_in_order = 64;
  static_assert(few <= longest_in_order);

  bool gives_lowest() const noexcept { return handles_.size() <= longest_in_order; }
  void begin_pass() { list_ = handles_.size() > few ? &watchlists->list_for(handles_) : nullptr; }

  std::size_t next_complete(std::size_t index, std::size_t end) {
    for (; (index = list_ != nullptr ? list_->next_change(handles_, index, end) : index) < end; ++index) {
      Request* request = find_request(handles_[index], element_name);
      const State state = state_of(handles_[index], request);
      if (list_ != nullptr) {
        state == State::pending ? watchlists->watch(*request, *list_, index) : list_->set(index, MPI_REQUEST_NULL);
      }
      if (state == State::complete) return index;
      any_pending_ |= state == State::pending;
    }
    return none;
  }

  /// Takes only a hint from the list, which another thread may have taken over.
  std::size_t look_again() const noexcept {
    const auto is_done = [](MPI_Request handle) { return state_of(handle) == State::complete; };
    if (!gives_lowest() && list_->likeliest < handles_.size() && is_done(handles_[list_->likeliest])) {
      return list_->likeliest;
    }
    const auto found = std::ranges::find_if(handles_, is_done);
    return found != handles_.end() ? found - handles_.begin() : none;
  }

  RequestHandles handles_;
  Watchlists::List* list_ = nullptr;  // null for a short array
  bool any_pending_ = false;
};

/// A test of several requests takes all that has come.
bool poll_for_several() {
  return progress::poll_politely([] { return false; });
}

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
    if (!std::exchange(polled, true)) poll_for_several();
    if (!request->is_complete()) return;
  }
  flag = 1;
  Statuses results(statuses, reading);
  for (std::size_t i = 0; i < handles.size(); ++i) results.add(handles[i], find_request(handles[i], element_name), i);
  results.throw_any_failure();
}

void complete_any(RequestHandles handles, int& index, int& flag, MPI_Status* status, pml::Patience patience,
                  Reading reading) {
  Search search(handles);
  std::size_t found = search.find_one();
  const bool pending = found == Search::none && search.any_pending();
  if (pending) {
    if (patience == pml::Patience::wait) {
      found = search.wait_for_one();
    } else if (poll_for_several()) {
      found = search.find_one();
    }
  }
  progress::flush();
  index = found != Search::none ? static_cast<int>(found) : MPI_UNDEFINED;
  flag = found != Search::none || !pending ? 1 : 0;
  if (found == Search::none) {
    if (flag != 0) write_empty_status(status);
    return;
  }
  MPI_Request& handle = handles[found];
  Request* request = find_request(handle, element_name);
  reading == Reading::retire ? conclude(handle, request, status)
                             : detail::conclude_unusual(handle, request, status, reading);
}

void complete_some(RequestHandles handles, int& count, std::span<int> indices, MPI_Status* statuses,
                   pml::Patience patience, Reading reading) {
  // The poll comes first, so that a request that is always complete cannot keep the others from completing.
  patience == pml::Patience::test ? poll_for_several() : progress::poll();
  progress::flush();
  Search search(handles);
  std::size_t completed = search.find_all(indices);
  const bool active = completed > 0 || search.any_pending();
  if (active && completed == 0 && patience == pml::Patience::wait) {
    search.wait_for_one();
    completed = search.find_all(indices);
  }
  count = active ? static_cast<int>(completed) : MPI_UNDEFINED;
  Statuses results(statuses, reading);
  for (const int i : indices.first(completed)) results.add(handles[i], find_request(handles[i], element_name), i);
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
  const int code = request->operation() != nullptr ? generalized::abandon(*request) : MPI_SUCCESS;
  request->free();
  if (code != MPI_SUCCESS) throw CallbackFailure{code};
}

}  // namespace weft::api
