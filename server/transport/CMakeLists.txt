find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

arrayd_library(server_transport
  SOURCES admin.cc batches.cc carrier.cc closer.cc health.cc listener.cc link.cc lookout.cc
          mailbox.cc pieces.cc registry.cc server.cc service.cc session_call.cc side_socket.cc
          transfer_calls.cc
  DEPS server_auth server_session codec local admin_wire health_wire absl::cleanup absl::synchronization ${GRPC_REFLECTION})
target_compile_definitions(server_transport PUBLIC ARRAYD_VERSION="${PROJECT_VERSION}")
