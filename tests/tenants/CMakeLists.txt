arrayd_pytest_files()

# The long form. Like `large`, it carries no other label, so that only asking for it runs it.
set(soak ${CMAKE_COMMAND} -E env ARRAYD_SOAK_SECONDS=600
  ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE}
  ${ARRAYD_PYTEST} -rPfE ${CMAKE_CURRENT_SOURCE_DIR}/test_soak.py)
add_test(NAME soak.cpu COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cpu ${soak})
add_test(NAME soak.cuda COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cuda:0
                                ${ARRAYD_ON_CUDA} ${soak})
set_tests_properties(soak.cpu soak.cuda PROPERTIES
  LABELS soak RUN_SERIAL ON TIMEOUT 1200 SKIP_RETURN_CODE 77)
