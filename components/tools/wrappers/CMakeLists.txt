function(weft_wrapper name compiler variable)
  configure_file(wrapper.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY)
  install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} DESTINATION bin)
endfunction()

# A sanitized library can be loaded only by a program that is sanitized likewise.
if(WEFT_SANITIZE)
  set(sanitize -fsanitize=${WEFT_SANITIZE})
  weft_wrapper(mpicc ${CMAKE_C_COMPILER} WEFT_CC)
  weft_wrapper(mpicxx ${CMAKE_CXX_COMPILER} WEFT_CXX)
else()
  weft_wrapper(mpicc cc WEFT_CC)
  weft_wrapper(mpicxx c++ WEFT_CXX)
endif()

file(CREATE_LINK mpicxx ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpic++ SYMBOLIC)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpic++ DESTINATION bin)

configure_file(weft.pc.in ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/weft.pc @ONLY)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/weft.pc DESTINATION lib/pkgconfig)
