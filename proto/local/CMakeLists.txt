arrayd_library(local SOURCES message_ring.cc messages.cc ring.cc spinner.cc DEPS model absl::cleanup)
