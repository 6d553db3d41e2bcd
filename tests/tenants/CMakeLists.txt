set(pytest ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -m pytest -q -rsfE -p no:cacheprovider)

# Each file is a test of its own, such as tenants_admin.cpu.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py" "tenants_\\1" name ${file})
  arrayd_device_tests(${name} COMMAND ${pytest} ${file})
endforeach()

# The long form. Like `large`, it carries no other label, so that only asking for it runs it.
set(soak ${CMAKE_COMMAND} -E env ARRAYD_SOAK_SECONDS=600
  ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE}
  ${pytest} -rPfE ${CMAKE_CURRENT_SOURCE_DIR}/test_soak.py)
add_test(NAME soak.cpu COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cpu ${soak})
add_test(NAME soak.cuda COMMAND ${CMAKE_COMMAND} -E env ARRAYD_TEST_DEVICE=cuda:0
                                ${ARRAYD_ON_CUDA} ${soak})
set_tests_properties(soak.cpu soak.cuda PROPERTIES
  LABELS soak RUN_SERIAL ON TIMEOUT 1200 SKIP_RETURN_CODE 77)
