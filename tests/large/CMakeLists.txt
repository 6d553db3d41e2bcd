arrayd_test_program(large_test SOURCES large_test.cc DEPS arrayd::client harness)

# Not arrayd_device_tests: these carry no other label, so that only asking for `large` runs them.
add_test(NAME large_test.cpu COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cpu
                                     $<TARGET_FILE:large_test>)
add_test(NAME large_test.cuda COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cuda:0
                                      ${ARRAYD_ON_CUDA} $<TARGET_FILE:large_test>)
set_tests_properties(large_test.cpu large_test.cuda PROPERTIES
  LABELS large RUN_SERIAL ON TIMEOUT 1200 SKIP_RETURN_CODE 77)
