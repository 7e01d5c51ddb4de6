/* Types */
typedef long MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;
typedef int MPI_Fint;

typedef struct MPI_Status {
  int count_lo;
  int count_hi_and_cancelled;
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
} MPI_Status;
typedef MPI_Status MPI_F08_status;

typedef int MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request, MPI_Session,
    MPI_Win, MPIX_Stream;
typedef struct ADIOI_FileD* MPI_File;

/* What this ABI exports as variables, and the function behind MPI_DUP_FN */
extern int* const MPI_UNWEIGHTED;
extern int* const MPI_WEIGHTS_EMPTY;
extern MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
extern struct MPI_T_pvar_handle_t* const MPI_T_PVAR_ALL_HANDLES;
int MPIR_Dup_fn(MPI_Comm comm, int keyval, void* state, void* value, void* copy, int* copied);

/* Callbacks of MPICH's language bindings */
typedef void MPIX_User_function_x(void* in, void* inout, MPI_Count count, MPI_Datatype datatype, void* state);
typedef void MPIX_Comm_errhandler_function_x(MPI_Comm comm, int code, void* state);
typedef void MPIX_Destructor_function(void* state);
