#include "server/transport/server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "proto/model/error.h"
#include "proto/model/protocol.h"
#include "server/transport/admin.h"
#include "server/transport/backups.h"
#include "server/transport/health.h"
#include "server/transport/listener.h"
#include "server/transport/lookout.h"
#include "server/transport/service.h"
#include "server/transport/side_socket.h"

namespace arrayd::transport {
namespace {

// Long enough for the answers of cancelled sessions to leave.
constexpr std::chrono::milliseconds kLastWords{100};
constexpr std::chrono::seconds kProbePatience{10};
constexpr int kHandshakeTimeoutMs = 10'000;
constexpr int kMaxCallsOnConnection = 256;
// Each call holds a thread. This is a last resort: auth::Calls bounds them sooner.
constexpr int kMaxThreads = 16'384;

// gRPC allocates and frees each chunk's buffers. By default malloc gives their pages back at once,
// and faulting them in again doubles what an upload costs.
void KeepFreedChunkBuffers() {
  mallopt(M_MMAP_THRESHOLD, model::kMaxMessageBytes);
  mallopt(M_TRIM_THRESHOLD, 4 * model::kMaxMessageBytes);
}

void LogReload(std::string_view what, const absl::Status& status) {
  if (status.ok()) {
    spdlog::info("reloaded the {}", what);
  } else {
    spdlog::error("keeping the old {}: {}", what, std::string(status.message()));
  }
}

// A way for connections that were accepted elsewhere to enter the server.
Listener::Handler AddEntrance(grpc::ServerBuilder& builder,
                              std::shared_ptr<grpc::ServerCredentials> credentials) {
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;
  const std::shared_ptr<Acceptor> acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      std::move(credentials));
  return [acceptor](int listener, int connection) {
    Acceptor::NewConnectionParameters parameters;
    parameters.listener_fd = listener;
    parameters.fd = connection;
    acceptor->HandleNewConnection(&parameters);
  };
}

}  // namespace

Server::Server(session::Resources& resources, auth::Authenticator& authenticator)
    : resources_(resources),
      authenticator_(authenticator),
      registry_(resources.timeout),
      admin_(std::make_unique<Admin>(resources, registry_, authenticator)),
      backups_(std::make_unique<Backups>(resources, authenticator)),
      health_(std::make_unique<Health>()) {}

Server::~Server() = default;

absl::StatusOr<std::vector<model::Address>> Server::Start(const Settings& settings) {
  certificates_ = settings.certificates;
  KeepFreedChunkBuffers();
  // Debian's Abseil would look for a cycle each time that gRPC takes a lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Never undone: once a write has filled a socket, gRPC's own shutdown waits out a 10 s poll.
  grpc_init();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  lookout_ = std::make_unique<Lookout>(builder);
  service_ = std::make_unique<Service>(resources_, registry_, authenticator_, *lookout_);
  // Otherwise a thread that waits for a call wakes every 10 s.
  builder.SetSyncServerOption(grpc::ServerBuilder::CQ_TIMEOUT_MSEC, INT_MAX);
  builder.RegisterService(service_.get());
  builder.RegisterService(admin_.get());
  builder.RegisterService(backups_.get());
  builder.RegisterService(health_.get());
  for (grpc::Service* service : settings.services) builder.RegisterService(service);
  builder.SetMaxReceiveMessageSize(model::kMaxMessageBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOnConnection);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMs);
  // A peer that vanishes without closing is dropped within the timeout: a third of it passes
  // before a ping, which then has the rest to be answered.
  const auto timeout_ms = static_cast<int>(std::chrono::milliseconds(resources_.timeout).count());
  const int answer_ms = timeout_ms - timeout_ms / 3;
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, timeout_ms / 3);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, answer_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             static_cast<int>(model::kMinPingInterval.count()));
  // gRPC widens its window to suit a long link, but takes a busy machine for one too, and then
  // buffers far ahead of an upload. A fixed window lets only 1 MiB through in each round trip.
  if (std::ranges::all_of(settings.addresses, model::IsLoopback)) {
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, model::kMaxMessageBytes);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, model::kMaxMessageBytes);
  }
  const Listener::Handler plain = AddEntrance(builder, grpc::InsecureServerCredentials());
  const Listener::Handler tcp =
      certificates_ != nullptr
          ? AddEntrance(builder, certificates_->MakeCredentials(authenticator_.takes_tokens()))
          : plain;
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return absl::InternalError("gRPC cannot start; its log says why");
  lookout_->Start();

  std::vector<model::Address> addresses;
  for (const model::Address& address : settings.addresses) {
    // First, so that no client finds the main socket without it.
    if (address.is_unix()) OpenSideSocket(address.socket_path, settings.socket_access);
    ARRAYD_ASSIGN_OR_RETURN(
        auto listener, Listener::Open(address, {settings.socket_access, settings.max_connections,
                                                std::chrono::milliseconds(answer_ms)}));
    addresses.push_back(listener->address());
    listeners_.push_back(std::move(listener));
  }
  for (const auto& listener : listeners_) {
    listener->Start(listener->address().is_unix() ? plain : tcp);
  }
  return addresses;
}

void Server::OpenSideSocket(const std::string& socket_path, const SocketAccess& access) {
  auto side_socket = SideSocket::Open(socket_path, registry_, authenticator_, access);
  if (side_socket.ok()) {
    side_sockets_.push_back(*std::move(side_socket));
  } else {
    spdlog::warn("no side socket at {}, so clients there prove no uid and share no memory: {}",
                 local::SidePath(socket_path), std::string(side_socket.status().message()));
  }
}

void Server::Reload() {
  if (certificates_ != nullptr) LogReload("certificates", certificates_->Reload());
  if (!authenticator_.takes_tokens()) return;
  const absl::StatusOr<std::vector<std::string>> shut_out = authenticator_.ReloadTokens();
  if (shut_out.ok()) {
    for (const Registry::Row& row : registry_.List()) {
      if (std::ranges::count(*shut_out, row.session->tenant().name()) == 0) continue;
      registry_.Kill(row.number, "its token was revoked").IgnoreError();
    }
  }
  LogReload("tokens", shut_out.status());
}

bool Server::Responds() {
  registry_.List();
  const auto health = grpc::health::v1::Health::NewStub(server_->InProcessChannel({}));
  grpc::ClientContext call;
  call.set_deadline(std::chrono::system_clock::now() + kProbePatience);
  Health::Response response;
  // A refusal under load is an answer too.
  return health->Check(&call, {}, &response).error_code() != grpc::StatusCode::DEADLINE_EXCEEDED;
}

void Server::StopServing() { health_->StopServing(); }

void Server::Stop(std::chrono::milliseconds patience) {
  StopServing();
  registry_.Stop(std::chrono::steady_clock::now() + patience);
  listeners_.clear();
  server_->Shutdown(std::chrono::system_clock::now() + kLastWords);
  side_sockets_.clear();
}

}  // namespace arrayd::transport
