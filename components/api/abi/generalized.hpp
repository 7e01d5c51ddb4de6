// Generalized requests, whose work the program does itself.
#pragma once

#include <weft/api/abi/values.hpp>
#include <weft/api/calls/arguments.hpp>

namespace weft::api::generalized {

struct Callbacks {
  MPI_Grequest_query_function* query;
  MPI_Grequest_free_function* free;
  MPI_Grequest_cancel_function* cancel;
  void* state;
};

Request& start(const Callbacks& callbacks);
void complete(MPI_Request handle);
/// From now on the callbacks are Fortran's, which take every argument by address and give their code through a last
/// one.
void call_as_fortran(MPI_Request handle);

// These return a callback's error code, and do nothing for a request of another kind.

/// Asks a complete request for its status, and if it is about to be retired, tells the program so.
int conclude(Request& request, MPI_Status* status, bool retiring);
/// Precedes the freeing of a request whose status was never read.
int abandon(Request& request);

}  // namespace weft::api::generalized
