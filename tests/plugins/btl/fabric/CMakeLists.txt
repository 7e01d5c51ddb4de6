weft_conformance_test(ofi_tcp ofi WEFT_MCA_btl_ofi_provider=tcp)
weft_conformance_test(ofi_rxm ofi WEFT_MCA_btl_ofi_provider=tcp FI_OFI_RXM_ENABLE_PASSTHRU=0)
weft_conformance_test(ofi_net ofi WEFT_MCA_btl_ofi_provider=net
                      LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/net-provider.supp)
weft_conformance_test(ofi_shm ofi WEFT_MCA_btl_ofi_provider=shm)
weft_conformance_test(ucx ucx)
weft_conformance_test(ucx_tcp ucx WEFT_MCA_btl_ucx_transports=tcp WEFT_MCA_btl_ucx_rdma=always)

foreach(transport ofi ucx)
  if(TARGET btl_${transport})
    weft_mpi_rerun(${transport} PROGRAMS send_modes awkward_types MCA btl self,${transport})
    weft_mpi_rerun(${transport}_uniq PROGRAMS matching MCA btl self,${transport} pml uniq)
  endif()
endforeach()

if(TARGET btl_ofi AND TARGET btl_ucx)
  weft_unit_test(fabric SOURCES fabric_test.cpp LIBRARIES weft_fabric weft_conformance)
  add_dependencies(fabric_test btl_ofi btl_ucx)
endif()
