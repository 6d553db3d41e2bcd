arrayd_library(server_tenant SOURCES activity.cc launches.cc memory.cc quota.cc tenant.cc DEPS server_memory)
