arrayd_library(kernels SOURCES program.cc DEPS model absl::strings)

add_subdirectory(cpu)
add_subdirectory(cuda)
