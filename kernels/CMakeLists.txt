arrayd_library(kernels SOURCES arguments.cc DEPS ir)

add_subdirectory(cpu)
add_subdirectory(cuda)
