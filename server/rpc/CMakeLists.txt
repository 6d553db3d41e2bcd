find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

arrayd_library(server_rpc
  SOURCES health.cc mailbox.cc registry.cc server.cc service.cc side_socket.cc transfer_calls.cc
  DEPS server_session codec local health_wire absl::cleanup ${GRPC_REFLECTION})
target_compile_definitions(server_rpc PUBLIC ARRAYD_VERSION="${PROJECT_VERSION}")
