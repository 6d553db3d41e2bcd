arrayd_library(server_tenant SOURCES quota.cc tenant.cc DEPS server_memory)
