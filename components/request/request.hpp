#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/context/context.hpp>
#include <weft/core/mpi_error.hpp>
#include <weft/core/registry.hpp>
#include <weft/datatype/buffer.hpp>
#include <weft/matching/posted.hpp>
#include <weft/progress/progress.hpp>

namespace weft::request {

struct Status {
  int source = any_source;
  int tag = any_tag;
  std::size_t bytes = 0;
};

/// A ready send is a standard one.
enum class Kind : std::uint8_t { standard_send, synchronous_send, buffered_send, receive, operation };

class Request;

/// What a request stands for when it is no plain send or receive: a collective, a generalized request.
/// The request owns it, and destroys it on going back to the pool. It ends a run by calling Request::complete().
class Operation {
 public:
  virtual ~Operation() = default;
  virtual void start(Request& request) = 0;
  virtual void cancel(Request& /*request*/) {}
};

/// Hears of the requests that have been told to watch().
class Watcher {
 public:
  virtual ~Watcher() = default;
  /// For the user. Either may be said more than once of a run.
  virtual void completed(const Request& request) noexcept = 0;
  /// Retired or freed.
  virtual void released(const Request& request) noexcept = 0;
};

/// A send, a receive or an Operation. Guarded by the engine lock.
///
/// It holds three facts: complete for the user (a wait may return), complete for the PML (the library is done with it),
/// and freed by the user. It goes back to its pool when the last two both hold. It is made inactive, is active from
/// its start until its status is read, and if persistent can then start again.
class alignas(64) Request : public matching::Posted {
 public:
  /// Runs once, on completion for the user and before any waiter wakes. It may run in the middle of a poll, so it
  /// starts nothing and frees no request; it may set a callback again.
  using Callback = void (*)(Request& request, void* data);

  /// Both keep their communicator and datatype alive. `context` may be null for an operation.
  static Request& make(Kind kind, Context& context, const datatype::Buffer& buffer);
  static Request& make(std::unique_ptr<Operation> operation, Context* context);

  /// Null unless the id names a request that the user holds.
  static Request* find(std::size_t id) noexcept {
    Request* request = registry->find(id);
    return request != nullptr && !request->has(freed) ? request : nullptr;
  }

  /// All that are active and have not been freed.
  static std::vector<const Request*> all_active();

  /// The id of no request. A handle made from it stands for a send that finished at once, and so needed none.
  static constexpr ObjectId finished_send = 0;

  ObjectId id() const noexcept { return id_; }
  Kind kind() const noexcept { return kind_; }
  Context* context() const noexcept { return context_; }
  const datatype::Buffer& buffer() const noexcept { return buffer_; }
  Operation* operation() const noexcept { return kind_ == Kind::operation ? operation_.get() : nullptr; }

  bool is_persistent() const noexcept { return has(persistent); }
  bool is_attended() const noexcept { return has(attended); }
  bool is_active() const noexcept { return has(active); }
  /// For the user. Also true of an inactive request.
  bool is_complete() const noexcept { return !has(awaited); }
  bool is_cancelled() const noexcept { return has(cancelled); }
  /// Whether this is an active send or receive that was neither cancelled nor failed.
  bool went_as_asked() const noexcept {
    return (state_ & (active | cancelled | failed)) == active && kind_ != Kind::operation;
  }
  /// Why the last run failed, or null.
  const MpiError* failure() const noexcept { return has(failed) ? failure_.get() : nullptr; }

  /// For the user to read, such as "a receive of 8 bytes from rank 1 with tag 7 on MPI_COMM_WORLD". `other_end`
  /// replaces the "rank 1".
  std::string describe(std::string_view other_end = {}) const;

  // The user's side.

  void make_persistent() noexcept { state_ |= persistent; }
  /// Promises, before its start, that the thread stays in MPI until the request is complete.
  void attend() noexcept { state_ |= attended; }
  void on_completion(Callback callback, void* data) noexcept {
    callback_ = callback, callback_data_ = data;
    state_ |= calls_back;
  }
  void wait() const {
    progress::wait_until([this] { return is_complete(); }, {.request = id_});
  }
  /// The status of a complete request has been read: a persistent one becomes inactive, and any other is freed.
  void retire() noexcept {
    state_ &= ~active;
    if ((state_ & (persistent | watched)) == 0) {
      let_go();
    } else if (has(watched)) [[unlikely]] {
      retire_watched();
    }
  }
  /// The user lets go. Whatever is in flight goes on.
  void free() noexcept {
    if (has(watched) && watcher != nullptr) watcher->released(*this);
    let_go();
  }

  // The library's side.

  /// Begins a run.
  void activate() noexcept { state_ = (state_ & (persistent | attended | calls_back)) | active | awaited | in_flight; }
  /// Ends it. The request may be gone afterwards.
  void complete() noexcept {
    if ((state_ & (calls_back | freed | watched)) != 0) [[unlikely]] {
      complete_for_user();
      complete_for_pml();
    } else {
      state_ &= ~(awaited | in_flight);
    }
  }
  void complete_for_user() noexcept;
  void complete_for_pml() noexcept;
  bool is_complete_for_pml() const noexcept { return !has(in_flight); }
  /// Makes waits wait again, for the answer to a cancellation.
  void reopen() noexcept { state_ |= awaited; }
  void mark_cancelled() noexcept { state_ |= cancelled; }
  /// Records why this run fails; the first reason is kept. It still has to be completed.
  void mark_failed(const MpiError& error);
  /// Ends a run in which nothing was sent or received.
  void fail(const MpiError& error);

  /// Has `watcher` hear of this run.
  void watch() noexcept { state_ |= watched; }
  static Watcher* watcher;

  bool is_posted() const noexcept { return has(posted); }
  void set_posted(bool is) noexcept { state_ = is ? state_ | posted : state_ & ~posted; }

  Status status;
  /// The world rank that a send goes to or a receive names; else proc_null or any_source.
  int peer = proc_null;
  /// The PML's record of a send that is not complete for it.
  void*& transfer() noexcept { return transfer_; }

 private:
  enum Fact : std::uint16_t {
    awaited = 1 << 0,    // not complete for the user
    in_flight = 1 << 1,  // not complete for the PML
    freed = 1 << 2,
    active = 1 << 3,
    persistent = 1 << 4,
    posted = 1 << 5,
    cancelled = 1 << 6,
    failed = 1 << 7,
    calls_back = 1 << 8,
    watched = 1 << 9,
    attended = 1 << 10,
  };

  Request() = default;
  bool has(Fact fact) const noexcept { return (state_ & fact) != 0; }

  static Request& take() {
    if (spare_ == nullptr) [[unlikely]] {
      grow();
    }
    Request& request = *std::exchange(spare_, static_cast<Request*>(spare_->links.next_key));
    request.state_ = 0;
    return request;
  }
  static void grow();

  void retire_watched() noexcept;
  void let_go() noexcept {
    state_ |= freed;
    if (!has(in_flight)) recycle();
  }
  void recycle() noexcept {
    if (kind_ == Kind::operation) [[unlikely]] {
      drop_operation();
    } else {
      buffer_.type->release();
      context_->release();
    }
    links.next_key = std::exchange(spare_, this);
  }
  void drop_operation() noexcept;

  static Immortal<Registry<Request>> registry;
  static Request* spare_;

  // With the base and the fields above, these fill two cache lines.
  ObjectId id_ = 0;
  std::uint16_t state_ = freed;
  Kind kind_ = Kind::receive;
  datatype::Buffer buffer_{};
  Context* context_ = nullptr;

  // Touched only when a fact or the kind says so.
  void* transfer_ = nullptr;
  Callback callback_ = nullptr;
  void* callback_data_ = nullptr;
  std::unique_ptr<Operation> operation_;
  std::unique_ptr<MpiError> failure_;
};

inline Request& Request::make(Kind kind, Context& context, const datatype::Buffer& buffer) {
  Request& request = take();
  request.kind_ = kind;
  request.buffer_ = buffer;
  request.context_ = &context;
  buffer.type->retain();
  context.retain();
  return request;
}

}  // namespace weft::request
