#include <weft/api/calls/arguments.hpp>

namespace weft::api {

void throw_null_pointer(const char* name) { throw MpiError(ErrorClass::arg, "{} is a null pointer", name); }

void throw_negative(ErrorClass error_class, std::int64_t value, const char* name) {
  throw MpiError(error_class, "{} is {}, and must not be negative", name, value);
}

void throw_bad_rank(ErrorClass error_class, int rank, const Context& comm, const char* name) {
  throw MpiError(error_class, "{} is {}, but the {} has ranks 0 to {}", name, rank,
                 comm.is_inter() ? "remote group" : "communicator", comm.peers().size() - 1);
}

void throw_not_running() {
  const bool unstarted = world::phase() == world::Phase::unstarted;
  throw MpiError(ErrorClass::other, "{}", unstarted ? "MPI_Init has not been called" : "MPI_Finalize has been called");
}

}  // namespace weft::api
