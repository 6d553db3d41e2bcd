arrayd_library(device_harness
  SOURCES device_fixture.cc kernel_trial.cc
  DEPS kernels kernels_cpu kernels_cuda reference GTest::gtest)

arrayd_test_program(device_test
  SOURCES elementwise_test.cc exchange_test.cc fold_test.cc nan_sign_test.cc program_test.cc
          routine_test.cc sort_test.cc stream_test.cc
  DEPS device_harness)
arrayd_device_tests(device_test LABELS concurrent SHARDS 2)
set_property(TEST device_test.cuda.0 device_test.cuda.1 APPEND
             PROPERTY ENVIRONMENT GPUSIM_DEVICES=2)

add_subdirectory(cpu)
add_subdirectory(cuda)
