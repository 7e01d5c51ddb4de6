add_executable(conformance_test conformance_test.cpp)
target_link_libraries(conformance_test PRIVATE weft_conformance GTest::gtest_main)

# weft_conformance_test(NAME TRANSPORT [VARIABLE=value...])
#
# Runs the conformance suite on a bundled transport, if this build has it. Settings are WEFT_MCA_ variables.
function(weft_conformance_test name transport)
  if(TARGET btl_${transport})
    add_test(NAME conformance.${name} COMMAND conformance_test --gtest_brief=1)
    set(environment WEFT_TRANSPORT=${transport} ${ARGN})
    set_tests_properties(conformance.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
  endif()
endfunction()

weft_conformance_test(self self)
weft_conformance_test(sm sm)
weft_conformance_test(tcp tcp)
