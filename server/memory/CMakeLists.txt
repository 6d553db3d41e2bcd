arrayd_library(server_memory SOURCES account.cc places.cc pool.cc spares.cc DEPS kernels)
