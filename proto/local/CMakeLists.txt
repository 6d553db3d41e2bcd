arrayd_library(local SOURCES messages.cc ring.cc DEPS model absl::cleanup)
