arrayd_library(ir SOURCES cost.cc program.cc DEPS model absl::strings)
