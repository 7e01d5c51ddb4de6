// The calls on error handlers, classes and codes.
#pragma once

#include <string>
#include <string_view>

#include <weft/api/abi/errors.hpp>
#include <weft/api/calls/arguments.hpp>

namespace weft::api {

/// An error as the program will see it. Thrown where the code or the communicator is not what the entry point would
/// find by itself.
struct Failure {
  int code;
  std::string text;
  /// Whose handler runs; if null, the entry point decides.
  Ref<Context> context;
};

/// Like report_exception(), for a call that is given the handler for its own errors.
[[gnu::cold]] int report_exception_to(const char* call, MPI_Errhandler errhandler);

/// The code of an error that the library raises is its class.
int code_of(ErrorClass error_class) noexcept;

/// Makes `error_string(failure.code)` tell this thread the details, until its next error.
void remember(const Failure& failure);

int error_class(int code);
std::string error_string(int code);

int add_error_class();
int add_error_code(int error_class);
void add_error_string(int code, std::string_view text);
void remove_error_class(int error_class);
void remove_error_code(int code);
void remove_error_string(int code);

enum class Reaction : std::uint8_t { end_job, return_code };

Ref<ErrorHandler> make_handler(Reaction reaction);
Ref<ErrorHandler> make_handler(MPI_Comm_errhandler_function* function);
Ref<ErrorHandler> handler_of(const Context& comm);
void call_handler(Communicator& comm, int code);

#if WEFT_MPICH_ABI
Ref<ErrorHandler> make_handler(MPIX_Comm_errhandler_function_x* function, MPIX_Destructor_function* destroy,
                               void* state);
/// Has a handler's function called through the trampoline of MPICH 4's C++ binding.
void set_cxx_trampoline(ErrorHandler& handler, void (*trampoline)());
#endif

}  // namespace weft::api
