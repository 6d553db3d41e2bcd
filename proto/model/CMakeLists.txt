arrayd_library(model
  SOURCES error.cc
  DEPS absl::inlined_vector absl::status absl::statusor absl::strings fmt::fmt)
