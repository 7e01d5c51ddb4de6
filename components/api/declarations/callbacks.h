/* Types of the tool interface */
typedef struct MPI_T_enum_t* MPI_T_enum;
typedef struct MPI_T_cvar_handle_t* MPI_T_cvar_handle;
typedef struct MPI_T_pvar_handle_t* MPI_T_pvar_handle;
typedef struct MPI_T_pvar_session_t* MPI_T_pvar_session;
typedef struct MPI_T_event_registration_t* MPI_T_event_registration;
typedef struct MPI_T_event_instance_t* MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

/* Callbacks */
typedef void MPI_User_function(void* in, void* inout, int* count, MPI_Datatype* datatype);
typedef void MPI_User_function_c(void* in, void* inout, MPI_Count* count, MPI_Datatype* datatype);

typedef int MPI_Grequest_query_function(void* state, MPI_Status* status);
typedef int MPI_Grequest_free_function(void* state);
typedef int MPI_Grequest_cancel_function(void* state, int complete);

typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int keyval, void* state, void* value, void* copy, int* copied);
typedef int MPI_Type_copy_attr_function(MPI_Datatype, int keyval, void* state, void* value, void* copy, int* copied);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int keyval, void* state, void* value, void* copy, int* copied);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int keyval, void* value, void* state);
typedef int MPI_Type_delete_attr_function(MPI_Datatype datatype, int keyval, void* value, void* state);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int keyval, void* value, void* state);
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;

typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* code, ...);
typedef void MPI_File_errhandler_function(MPI_File* file, int* code, ...);
typedef void MPI_Session_errhandler_function(MPI_Session* session, int* code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win* win, int* code, ...);
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;

typedef int MPI_Datarep_extent_function(MPI_Datatype datatype, MPI_Aint* extent, void* state);
typedef int MPI_Datarep_conversion_function(void* memory, MPI_Datatype, int count, void* file, MPI_Offset, void* state);
typedef int MPI_Datarep_conversion_function_c(void* memory, MPI_Datatype, MPI_Count, void* file, MPI_Offset, void*);

typedef void MPI_T_event_cb_function(MPI_T_event_instance, MPI_T_event_registration, MPI_T_cb_safety, void* state);
typedef void MPI_T_event_free_cb_function(MPI_T_event_registration, MPI_T_cb_safety, void* state);
typedef void MPI_T_event_dropped_cb_function(MPI_Count, MPI_T_event_registration, int source, MPI_T_cb_safety, void*);
