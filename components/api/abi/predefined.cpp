// The objects behind the predefined handles, and the variables that the MPICH ABI exports.
#include <algorithm>

#include <mpi_tables.h>

#include <weft/api/abi/error_handling.hpp>
#include <weft/api/abi/handles.hpp>
#include <weft/api/calls/info.hpp>
#include <weft/collective/op.hpp>

namespace weft::api {
namespace {

/// The table holds no reference, so `object` must be kept alive by other means.
template <class T>
void bind(Handle<T> handle, T& object) {
  HandleKind<T>::table().bind(bits_of(handle), &object, object.id());
}

template <class T>
void bind_forever(Handle<T> handle, Ref<T> object) {
  bind<T>(handle, *object.detach());
}

void bind_datatypes() {
  for (std::size_t i = 0; i < datatype::predefined_count; ++i) {
    const auto type = static_cast<datatype::Predefined>(i);
    const auto* row = std::ranges::find(predefined_datatypes, datatype::traits(type).name, &Named<MPI_Datatype>::name);
    if (row != std::end(predefined_datatypes)) bind<Datatype>(row->value, datatype::predefined(type));
  }
}

void bind_operations() {
  using datatype::Reduction;
  const std::pair<MPI_Op, Reduction> operations[] = {
      {MPI_MAX, Reduction::max},         {MPI_MIN, Reduction::min},       {MPI_SUM, Reduction::sum},
      {MPI_PROD, Reduction::prod},       {MPI_LAND, Reduction::land},     {MPI_BAND, Reduction::band},
      {MPI_LOR, Reduction::lor},         {MPI_BOR, Reduction::bor},       {MPI_LXOR, Reduction::lxor},
      {MPI_BXOR, Reduction::bxor},       {MPI_MINLOC, Reduction::minloc}, {MPI_MAXLOC, Reduction::maxloc},
      {MPI_REPLACE, Reduction::replace}, {MPI_NO_OP, Reduction::no_op},
  };
  for (const auto& [handle, reduction] : operations) bind(handle, collective::Op::predefined(reduction));
}

}  // namespace

void bind_predefined() {
  bind<Communicator>(MPI_COMM_WORLD, *world::comm_world);
  bind<Communicator>(MPI_COMM_SELF, *world::comm_self);
  bind_forever(MPI_GROUP_EMPTY, make_ref<Group>(0, 0, 1));
  bind_forever(MPI_INFO_ENV, environment_info());
  bind_forever(MPI_ERRORS_ARE_FATAL, make_handler(Reaction::end_job));
  bind_forever(MPI_ERRORS_ABORT, make_handler(Reaction::end_job));
  bind_forever(MPI_ERRORS_RETURN, make_handler(Reaction::return_code));
#if WEFT_MPICH_ABI
  bind_forever(MPIR_ERRORS_THROW_EXCEPTIONS, make_handler(Reaction::return_code));  // the C++ binding does the throwing
#endif
  bind_datatypes();
  bind_operations();
}

void unbind_communicators() noexcept { HandleKind<Communicator>::table().clear_slots(); }

}  // namespace weft::api

#if WEFT_MPICH_ABI
namespace {
// Only their addresses matter.
int unweighted, no_weights, all_variables;
}  // namespace

extern "C" {
int* const MPI_UNWEIGHTED = &unweighted;
int* const MPI_WEIGHTS_EMPTY = &no_weights;
const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES = reinterpret_cast<MPI_T_pvar_handle>(&all_variables);

// The Fortran library sets the first two when it starts.
MPI_Fint* MPI_F_STATUS_IGNORE = nullptr;
MPI_Fint* MPI_F_STATUSES_IGNORE = nullptr;
MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int MPIR_fortran_true = 1;
int MPIR_fortran_false = 0;
}
#endif
