file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_library(server_tenant SOURCES ${sources} DEPS server_memory spdlog::spdlog)
