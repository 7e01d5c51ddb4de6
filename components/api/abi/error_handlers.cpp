#include <cstdlib>
#include <exception>
#include <functional>
#include <new>
#include <utility>

#include <cxxabi.h>

#include <weft/api/abi/error_handling.hpp>
#include <weft/api/abi/handles.hpp>
#include <weft/context/fatal.hpp>
#include <weft/framework/log.hpp>
#include <weft/progress/lock.hpp>

namespace weft::api {
namespace {

/// Every ErrorHandler is one of these.
struct Handler : ErrorHandler {
  using Action = std::function<void(MPI_Comm comm, int code, const std::string& text)>;

  explicit Handler(Action initial) : action(std::move(initial)) {}

  Action action;
  MPI_Comm_errhandler_function* function = nullptr;
};

[[noreturn]] void end_job(MPI_Comm /*comm*/, int code, const std::string& text) {
  world::let_launcher_speak_first();
  log::error("{}; the error handler ends the job", text);
  world::abort(code > 0 && code < 126 ? code : EXIT_FAILURE);
}

struct FatalHandler final : Handler, Fatal {
  FatalHandler() : Handler(end_job) {}
};

/// The standard gives errors that have no communicator to MPI_COMM_SELF. Programs older than MPI 4 expect
/// MPI_COMM_WORLD, which therefore has them until MPI_COMM_SELF is given a handler.
Context* default_context() noexcept {
  return world::comm_self != nullptr && world::comm_self->error_handler ? world::comm_self : world::comm_world;
}

void run_handler(const Ref<Context>& context, int code, const std::string& text) {
  if (context == nullptr || context->error_handler == nullptr) end_job(MPI_COMM_NULL, code, text);
  const Ref<ErrorHandler> handler = context->error_handler;
  static_cast<Handler&>(*handler).action(handle_of(static_cast<Communicator&>(*context)), code, text);
}

/// Returns the failure's whole text.
std::string record(const char* call, Failure& failure) {
  const std::string rank = world::comm_world != nullptr ? fmt::format(" on rank {}", world::comm_world->rank()) : "";
  failure.text = fmt::format("{}{}: {}", call, rank, failure.text);
  remember(failure);
  return error_string(failure.code);
}

int report(const char* call, MPI_Comm comm, Failure failure) {
  Ref<Context> context = std::move(failure.context);
  if (context == nullptr) context = find_object<Communicator>(comm);
  if (context == nullptr) context = default_context();
  run_handler(context, failure.code, record(call, failure));
  return failure.code;
}

Failure current_failure() {
  try {
    throw;
  } catch (Failure& failure) {
    return std::move(failure);
  } catch (const MpiError& error) {
    return {code_of(error.error_class()), error.what()};
  } catch (const CallbackFailure& failure) {
    return {failure.code, fmt::format("a callback returned the error code {}", failure.code)};
  } catch (const std::bad_alloc&) {
    return {MPI_ERR_NO_MEM, "there is not enough memory"};
  } catch (const std::exception& error) {
    return {MPI_ERR_OTHER, error.what()};
  } catch (const abi::__forced_unwind&) {
    throw;  // the thread is being cancelled
  } catch (...) {
    return {MPI_ERR_OTHER, "a callback threw an exception"};
  }
}

}  // namespace

int report_exception(const char* call, MPI_Comm comm) {
  const progress::Guard engine_lock;
  return report(call, comm, current_failure());
}

int report_exception_to(const char* call, MPI_Errhandler errhandler) {
  const progress::Guard engine_lock;
  Failure failure = current_failure();
  const Ref<ErrorHandler> handler = world::comm_world != nullptr ? find_object<ErrorHandler>(errhandler) : nullptr;
  if (handler == nullptr) return report(call, MPI_COMM_NULL, std::move(failure));
  static_cast<Handler&>(*handler).action(MPI_COMM_NULL, failure.code, record(call, failure));
  return failure.code;
}

int report_unsupported(const char* call, MPI_Comm comm) {
  const progress::Guard engine_lock;
  return report(call, comm, {MPI_ERR_UNSUPPORTED_OPERATION, "Weft does not support this call"});
}

Ref<ErrorHandler> make_handler(Reaction reaction) {
  if (reaction == Reaction::end_job) return make_ref<FatalHandler>();
  return make_ref<Handler>([](MPI_Comm, int, const std::string&) {});
}

Ref<ErrorHandler> make_handler(MPI_Comm_errhandler_function* function) {
  if (function == nullptr) throw_null_pointer("function");
  auto handler = make_ref<Handler>([function](MPI_Comm comm, int code, const std::string&) {
    const progress::Unlocked unlocked;
    function(&comm, &code);
  });
  handler->function = function;
  return handler;
}

Ref<ErrorHandler> handler_of(const Context& comm) {
  return comm.error_handler ? comm.error_handler : find_object<ErrorHandler>(MPI_ERRORS_ARE_FATAL);
}

void call_handler(Communicator& comm, int code) {
  run_handler(&comm, code, fmt::format("MPI_Comm_call_errhandler was given the error code {}", code));
}

#if WEFT_MPICH_ABI

Ref<ErrorHandler> make_handler(MPIX_Comm_errhandler_function_x* function, MPIX_Destructor_function* destroy,
                               void* state) {
  if (function == nullptr) throw_null_pointer("function");
  const std::shared_ptr<void> owned(state, [destroy](void* unused) {
    if (destroy != nullptr) progress::defer(destroy, unused);
  });
  return make_ref<Handler>([function, owned](MPI_Comm comm, int code, const std::string&) {
    const progress::Unlocked unlocked;
    function(comm, code, owned.get());
  });
}

void set_cxx_trampoline(ErrorHandler& handler, void (*trampoline)()) {
  using Trampoline = void(int kind, MPI_Comm* comm, int* code, MPI_Comm_errhandler_function* function);
  constexpr int comm_kind = 0;
  auto& user = static_cast<Handler&>(handler);
  user.action = [trampoline, function = user.function](MPI_Comm comm, int code, const std::string&) {
    const progress::Unlocked unlocked;
    reinterpret_cast<Trampoline*>(trampoline)(comm_kind, &comm, &code, function);
  };
}

#endif

}  // namespace weft::api
