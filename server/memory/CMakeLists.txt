arrayd_library(server_memory SOURCES account.cc pool.cc DEPS kernels)
