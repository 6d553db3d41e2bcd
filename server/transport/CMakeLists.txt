find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
arrayd_library(server_transport
  SOURCES ${sources}
  DEPS server_auth server_session codec local admin_wire backup_wire health_wire absl::cleanup absl::synchronization ${GRPC_REFLECTION})
target_compile_definitions(server_transport PUBLIC ARRAYD_VERSION="${PROJECT_VERSION}")
