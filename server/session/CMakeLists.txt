file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_library(server_session
  SOURCES ${sources}
  DEPS codec server_ops server_store absl::flat_hash_map spdlog::spdlog)
