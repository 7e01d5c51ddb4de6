#include <map>
#include <memory>

#include <weft/api/abi/generalized.hpp>
#include <weft/api/abi/handles.hpp>
#include <weft/api/abi/status.hpp>
#include <weft/progress/lock.hpp>

namespace weft::api::generalized {
namespace {

class Generalized;

/// By handle, since the program may free a request and complete it later, when Request::find() no longer knows it.
std::map<std::uintptr_t, Generalized*>& living() {
  static Immortal<std::map<std::uintptr_t, Generalized*>> requests;
  return *requests;
}

class Generalized final : public request::Operation {
 public:
  explicit Generalized(const Callbacks& callbacks) : callbacks_(callbacks) {}
  ~Generalized() override { living().erase(bits_of(request_handle(request_))); }

  void start(Request& request) override {
    request_ = &request;
    living()[bits_of(request_handle(request_))] = this;
  }

  void cancel(Request& request) override {
    throw_unless_success(call(callbacks_.cancel, request.is_complete() ? 1 : 0));
  }

  void complete() {
    if (request_->is_complete()) throw MpiError(ErrorClass::request, "request is complete already");
    const int code = abandoned ? free() : MPI_SUCCESS;
    request_->complete();  // which destroys this if it was abandoned
    throw_unless_success(code);
  }

  int query(MPI_Status* status) const { return call(callbacks_.query, status); }
  int free() const { return call(callbacks_.free); }

  bool fortran = false;
  bool abandoned = false;

 private:
  static void throw_unless_success(int code) {
    if (code != MPI_SUCCESS) throw CallbackFailure{code};
  }

  static int* by_address(int& value) noexcept { return &value; }
  static MPI_Status* by_address(MPI_Status* status) noexcept { return status; }

  /// Without the engine lock, so another thread may retire the request and destroy this meanwhile.
  template <class Function, class... Arguments>
  int call(Function* function, Arguments... arguments) const {
    using Subroutine = void(void*, decltype(by_address(arguments))..., int*);
    void* const state = callbacks_.state;
    const bool is_subroutine = fortran;
    const progress::Unlocked unlocked;
    if (!is_subroutine) return function(state, arguments...);
    int code = MPI_SUCCESS;
    reinterpret_cast<Subroutine*>(reinterpret_cast<void (*)()>(function))(state, by_address(arguments)..., &code);
    return code;
  }

  Callbacks callbacks_;
  Request* request_ = nullptr;
};

Generalized* find(MPI_Request handle) noexcept {
  const auto found = living().find(bits_of(handle));
  return found != living().end() ? found->second : nullptr;
}

Generalized& require(MPI_Request handle) {
  Generalized* generalized = find(handle);
  if (generalized == nullptr) throw MpiError(ErrorClass::request, "request is no generalized request");
  return *generalized;
}

}  // namespace

Request& start(const Callbacks& callbacks) {
  if (callbacks.query == nullptr) throw_null_pointer("query_fn");
  if (callbacks.free == nullptr) throw_null_pointer("free_fn");
  if (callbacks.cancel == nullptr) throw_null_pointer("cancel_fn");
  Request& request = Request::make(std::make_unique<Generalized>(callbacks), nullptr);
  request.activate();
  request.operation()->start(request);
  return request;
}

void complete(MPI_Request handle) { require(handle).complete(); }

void call_as_fortran(MPI_Request handle) { require(handle).fortran = true; }

int conclude(Request& request, MPI_Status* status, bool retiring) {
  const Generalized* generalized = find(request_handle(&request));
  if (generalized == nullptr) return MPI_SUCCESS;
  MPI_Status answer;
  write_empty_status(&answer);
  const int queried = generalized->query(&answer);
  if (!is_ignored(status)) {
    answer.MPI_ERROR = status->MPI_ERROR;
    *status = answer;
  }
  const int freed = retiring ? generalized->free() : MPI_SUCCESS;
  return queried != MPI_SUCCESS ? queried : freed;
}

int abandon(Request& request) {
  Generalized* generalized = find(request_handle(&request));
  if (generalized == nullptr) return MPI_SUCCESS;
  generalized->abandoned = true;
  return request.is_complete() ? generalized->free() : MPI_SUCCESS;
}

}  // namespace weft::api::generalized
