weft_component(runtime SOURCES launcher.cpp pmi.cpp pmi_wire.cpp resources.cpp USES framework LIBRARIES Boost::headers)

# Only PMIx's headers are used here. The library is loaded when a launcher calls for it.
pkg_check_modules(PMIX QUIET pmix>=4)
if(PMIX_FOUND)
  target_sources(weft_runtime PRIVATE pmix.cpp)
  target_include_directories(weft_runtime SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
  target_compile_definitions(weft_runtime PRIVATE WEFT_WITH_PMIX BOOST_DLL_USE_STD_FS)
else()
  message(STATUS "PMIx 4 or later was not found: jobs will not start under `srun --mpi=pmix`")
endif()
