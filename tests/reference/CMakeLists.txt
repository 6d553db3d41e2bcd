arrayd_library(reference
  SOURCES arithmetic.cc array.cc complex_arithmetic.cc elementwise.cc reduce.cc samples.cc value.cc
  DEPS draws fmt::fmt)

if(ARRAYD_BUILD_TESTS)
  arrayd_test_program(reference_test SOURCES reference_test.cc DEPS reference)
  add_test(NAME reference_test COMMAND reference_test)
endif()
