if(NOT TARGET cuda_headers)
  return()
endif()

arrayd_library(cuda_harness
  SOURCES stand_in.cc user_functions.cc workloads.cc ../../harness/temp_folder.cc
  DEPS device_harness)

add_executable(compiling_bench EXCLUDE_FROM_ALL compiling_bench.cc)
target_link_libraries(compiling_bench PRIVATE cuda_harness function_harness)
set_target_properties(compiling_bench PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

arrayd_test_program(cuda_tuned_test
  SOURCES huge_test.cc tuned_test.cc user_slices_test.cc
  DEPS cuda_harness function_harness)
arrayd_test_program(cuda_test
  SOURCES cache_test.cc concurrent_test.cc machine_code_test.cc resources_test.cc slices_test.cc
          traffic_test.cc
  DEPS cuda_harness)
add_dependencies(cuda_tuned_test gpusim)
add_dependencies(cuda_test gpusim)

add_test(NAME cuda_tuned_test COMMAND ${ARRAYD_ON_CUDA} $<TARGET_FILE:cuda_tuned_test>)
add_test(NAME cuda_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:cuda_test> --gtest_filter=-Concurrently.*)
add_test(NAME cuda_concurrent_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:cuda_test> --gtest_filter=Concurrently.*)
set_tests_properties(cuda_tuned_test cuda_test cuda_concurrent_test PROPERTIES
  LABELS cuda TIMEOUT 600 ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})
set_property(TEST cuda_tuned_test APPEND PROPERTY ENVIRONMENT GPUSIM_MEMORY=5GiB)
set_property(TEST cuda_concurrent_test APPEND PROPERTY LABELS concurrent)

arrayd_test_program(cuda_gate_test
  SOURCES driver_calls_test.cc gate_test.cc user_compiling_test.cc
  DEPS cuda_harness)
add_dependencies(cuda_gate_test gpusim)
add_test(NAME cuda_gate_test COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:cuda_gate_test>)
set_tests_properties(cuda_gate_test PROPERTIES
  LABELS "cuda;concurrent" TIMEOUT 600
  ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})

arrayd_test_program(cuda_routine_test
  SOURCES bands_test.cc blas_plan_test.cc blas_test.cc full_size_plans_test.cc routine_plan_test.cc
          fft_test.cc
  DEPS cuda_harness)
add_dependencies(cuda_routine_test gpusim)
add_test(NAME cuda_routine_test
  COMMAND ${ARRAYD_ON_CUDA} --stand-in $<TARGET_FILE:cuda_routine_test>)
set_tests_properties(cuda_routine_test PROPERTIES
  LABELS cuda TIMEOUT 600 ENVIRONMENT ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE})
