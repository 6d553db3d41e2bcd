# For the tests of users' kernels, and for their fuzzer.
arrayd_library(function_harness
  SOURCES interpreter.cc random_function.cc trial.cc
  DEPS kernels reference)
