arrayd_library(local SOURCES conveyor.cc message_ring.cc messages.cc ring.cc spinner.cc
  DEPS model absl::cleanup absl::function_ref)
