#include "server/rpc/server.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "proto/model/protocol.h"
#include "server/rpc/health.h"
#include "server/rpc/service.h"
#include "server/rpc/side_socket.h"

namespace arrayd::rpc {
namespace {

// Long enough for the answers of cancelled sessions to leave.
constexpr std::chrono::milliseconds kLastWords{100};

// gRPC allocates and frees each chunk's buffers. By default malloc gives their pages back at once,
// and faulting them in again doubles what an upload costs.
void KeepFreedChunkBuffers() {
  mallopt(M_MMAP_THRESHOLD, model::kMaxMessageBytes);
  mallopt(M_TRIM_THRESHOLD, 4 * model::kMaxMessageBytes);
}

void LogFromGrpc(gpr_log_func_args* entry) {
  spdlog::log(
      entry->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::debug,
      "grpc: {}", entry->message);
}

}  // namespace

Server::Server(session::Resources& resources)
    : resources_(resources),
      registry_(resources.timeout),
      service_(std::make_unique<Service>(resources, registry_)),
      health_(std::make_unique<Health>()) {}

Server::~Server() = default;

absl::StatusOr<std::vector<model::Address>> Server::Start(std::vector<model::Address> addresses) {
  KeepFreedChunkBuffers();
  gpr_set_log_function(LogFromGrpc);
  // Never undone: once a write has filled a socket, gRPC's own shutdown waits out a 10 s poll.
  grpc_init();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  builder.RegisterService(service_.get());
  builder.RegisterService(health_.get());
  builder.SetMaxReceiveMessageSize(model::kMaxMessageBytes);
  // Otherwise a second daemon would silently take a share of the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A peer that vanishes without closing is dropped within the timeout: a third of it passes
  // before a ping, which then has the rest to be answered.
  const auto timeout_ms = static_cast<int>(std::chrono::milliseconds(resources_.timeout).count());
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout_ms - timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             static_cast<int>(model::kMinPingInterval.count()));
  // gRPC widens its window to suit a long link, but takes a busy machine for one too, and then
  // buffers far ahead of an upload. A fixed window lets only 1 MiB through in each round trip.
  if (std::ranges::all_of(addresses, model::IsLoopback)) {
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, model::kMaxMessageBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, model::kMaxMessageBytes);
  }
  std::string listed;
  std::vector<int> ports(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    builder.AddListeningPort(model::GrpcTarget(addresses[i]), grpc::InsecureServerCredentials(),
                             &ports[i]);
    listed += (i == 0 ? "" : ", ") + model::ToString(addresses[i]);
  }

  // First, so that no client finds the main socket without it.
  for (const model::Address& address : addresses) {
    if (!address.is_unix()) continue;
    if (auto side_socket = SideSocket::Open(address.socket_path, registry_); side_socket.ok()) {
      side_sockets_.push_back(*std::move(side_socket));
    } else {
      spdlog::warn("no side socket at {}, so clients there share no memory: {}",
                   local::SidePath(address.socket_path),
                   std::string(side_socket.status().message()));
    }
  }
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) {
    return absl::UnavailableError(fmt::format(
        "cannot listen on {}: is another daemon running there, or the address not this machine's?",
        listed));
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (!addresses[i].is_unix()) addresses[i].port = ports[i];
  }
  return addresses;
}

void Server::StopServing() { health_->StopServing(); }

void Server::Stop(std::chrono::milliseconds patience) {
  StopServing();
  registry_.Stop(std::chrono::steady_clock::now() + patience);
  server_->Shutdown(std::chrono::system_clock::now() + kLastWords);
  side_sockets_.clear();
}

}  // namespace arrayd::rpc
