arrayd_library(device_harness
  SOURCES device_fixture.cc kernel_trial.cc
  DEPS kernels kernels_cpu kernels_cuda reference GTest::gtest)

arrayd_test_program(device_test
  SOURCES elementwise_test.cc exact_answer_test.cc exchange_test.cc fold_test.cc nan_sign_test.cc
          program_test.cc routine_test.cc select_test.cc sort_test.cc stream_test.cc
          fourier_test.cc user_kernel_test.cc
  DEPS device_harness function_harness)
arrayd_device_tests(device_test LABELS concurrent SHARDS 2)
set_property(TEST device_test.cuda.0 device_test.cuda.1 APPEND
             PROPERTY ENVIRONMENT GPUSIM_DEVICES=2)

# With the oldest NVRTC, on the oldest driver.
add_test(NAME device_test.cuda_12 COMMAND ${ARRAYD_ON_CUDA} --cuda-12 $<TARGET_FILE:device_test>)
set_tests_properties(device_test.cuda_12 PROPERTIES
  LABELS cuda TIMEOUT 1200 SKIP_RETURN_CODE 77
  ENVIRONMENT "ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE};GPUSIM_DEVICES=2")

add_subdirectory(cpu)
add_subdirectory(cuda)
