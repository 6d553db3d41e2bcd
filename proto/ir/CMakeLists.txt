arrayd_library(ir SOURCES program.cc DEPS model absl::strings)
