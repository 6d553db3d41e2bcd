arrayd_test_program(cpu_test
  SOURCES fair_share_test.cc machine_test.cc routine_threads_test.cc scheduling_test.cc
          series_test.cc fourier_tasks_test.cc factorize_test.cc user_calls_test.cc
  DEPS device_harness function_harness)
add_test(NAME cpu_test COMMAND cpu_test)
set_tests_properties(cpu_test PROPERTIES
  LABELS "cpu;concurrent" TIMEOUT 300 ENVIRONMENT ARRAYD_TEST_DEVICE=cpu)

# The CPU's own promises about bits on the best SIMD target, and on each narrower one those and the
# device suite too.
arrayd_test_program(cpu_simd_test
  SOURCES bits_test.cc compiled_test.cc factorize_loops_test.cc user_forms_test.cc
          simd_target.cc $<TARGET_OBJECTS:device_test> DEPS device_harness function_harness)
add_test(NAME cpu_simd_test.best COMMAND cpu_simd_test --gtest_filter=Cpu*)
set_tests_properties(cpu_simd_test.best PROPERTIES
  LABELS "cpu;concurrent" TIMEOUT 300 ENVIRONMENT ARRAYD_TEST_DEVICE=cpu)
foreach(target AVX2 baseline)
  add_test(NAME cpu_simd_test.${target} COMMAND cpu_simd_test)
  set_tests_properties(cpu_simd_test.${target} PROPERTIES
    LABELS cpu TIMEOUT 600 SKIP_REGULAR_EXPRESSION "lacks the SIMD target"
    ENVIRONMENT "ARRAYD_TEST_DEVICE=cpu;ARRAYD_TEST_SIMD=${target}")
endforeach()
