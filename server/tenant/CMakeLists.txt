arrayd_library(server_tenant SOURCES launches.cc memory.cc quota.cc tenant.cc DEPS server_memory)
