#include "client/cli/daemon.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "arrayd/v1/admin.pb.h"
#include "client/cli/terminal.h"
#include "client/src/array/named.h"
#include "client/src/transport/channel.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/default_address.h"
#include "client/src/transport/errors.h"
#include "client/src/transport/stream_socket.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/naming.h"

namespace arrayd::cli {
namespace {

using client::Check;
using std::chrono::nanoseconds;

class UnaryCall : public client::Call {
 public:
  UnaryCall(const char* method, const google::protobuf::MessageLite& request,
            google::protobuf::MessageLite& response, std::optional<absl::Status>& outcome)
      : Call(method), request_(request), response_(response), outcome_(outcome) {}

 private:
  void OnStarted() override { Send(client::Message(request_.SerializeAsString()), /*last=*/true); }
  void OnReceived(const client::Message& message) override { parsed_ = message.Parse(response_); }
  void OnFinished(const absl::Status& status) override {
    outcome_ = status.ok() && !parsed_ ? absl::InternalError("the answer is garbled") : status;
  }

  const google::protobuf::MessageLite& request_;
  google::protobuf::MessageLite& response_;
  std::optional<absl::Status>& outcome_;
  bool parsed_ = false;
};

TenantReport ToReport(const v1::TenantStatus& wire, const std::vector<DeviceReport>& devices) {
  TenantReport tenant{.name = wire.name(), .admin = wire.admin(), .weight = wire.weight()};
  for (const auto& [key, quota] : wire.quotas()) {
    tenant.quotas[key].used = quota.used();
    if (quota.has_limit()) tenant.quotas[key].limit = quota.limit();
  }
  for (int i = 0; i < wire.devices_size() && i < std::ssize(devices); ++i) {
    const v1::TenantDeviceStatus& use = wire.devices(i);
    tenant.devices.push_back({.device = devices[i].name,
                              .bytes_held = use.bytes_in_use() + use.bytes_spilled(),
                              .bytes_spilled = use.bytes_spilled(),
                              .busy = nanoseconds(use.busy_nanoseconds())});
    if (use.has_bytes_limit()) tenant.devices.back().bytes_limit = use.bytes_limit();
  }
  return tenant;
}

}  // namespace

// Unary calls, one at a time, over a connection of its own. It is of no use after an interrupt.
class Daemon::Caller {
 public:
  Caller(const model::Address& address, const ConnectOptions& options, bool proves_identity)
      : address_(model::ToString(address)),
        patience_(options.connect_timeout),
        credentials_(Check("connect", client::Credentials::For(address, options))),
        channel_(credentials_),
        needs_ticket_(proves_identity) {}

  template <class Response>
  Response Ask(const char* method, const google::protobuf::MessageLite& request) {
    Response response;
    Ask(method, request, response);
    return response;
  }

  void Ask(const char* method, const google::protobuf::MessageLite& request,
           google::protobuf::MessageLite& response) {
    absl::Status status = Exchange(method, request, response);
    // The token may have been rotated under a command that runs for long.
    if (was_answered_ && absl::IsUnauthenticated(status) &&
        credentials_.secrets().ReadAgain().ok()) {
      status = Exchange(method, request, response);
    }
    if (!status.ok()) Fail(status);
    was_answered_ = true;
  }

 private:
  [[noreturn]] void Fail(const absl::Status& failure) const {
    const std::optional<std::string> advice = client::AdviceOf(failure);
    if (!advice && model::KindOf(failure) != model::ErrorKind::kConnection) client::Throw(failure);
    throw Unreachable(
        client::ToError(model::InContext("cannot reach the daemon at " + address_, failure)),
        advice.value_or(""));
  }

  absl::Status Exchange(const char* method, const google::protobuf::MessageLite& request,
                        google::protobuf::MessageLite& response) {
    const client::Patience patience(patience_, CheckInterrupt);
    client::Credentials::Metadata metadata = credentials_.ForCall();
    // The daemon may have hung up since the last call.
    while (const auto event = channel_.Poll({})) channel_.Dispatch(*event);
    if (!channel_.is_connected()) {
      if (needs_ticket_) {
        ARRAYD_ASSIGN_OR_RETURN(metadata, credentials_.ForHandshake(patience_, CheckInterrupt));
      }
      ARRAYD_ASSIGN_OR_RETURN(auto socket,
                              client::StreamSocket::Dial(credentials_, patience_, CheckInterrupt));
      channel_.Renew(std::move(socket));
    }
    std::optional<absl::Status> outcome;
    channel_.Start(std::make_unique<UnaryCall>(method, request, response, outcome), metadata);
    while (!outcome) {
      CheckInterrupt();
      channel_.ResumeReading();
      if (const auto event = channel_.Poll(client::Patience::kInterruptPeriod)) {
        channel_.Dispatch(*event);
      } else if (absl::Status late = patience.GoOn(); !late.ok()) {
        channel_.Abort();
        return late;
      }
    }
    return was_answered_ ? *outcome : client::Diagnose(*outcome, credentials_, patience_);
  }

  std::string address_;
  std::chrono::milliseconds patience_;
  client::Credentials credentials_;
  client::Channel channel_;
  bool needs_ticket_;
  bool was_answered_ = false;
};

Unreachable::Unreachable(const Error& failure, std::string advice)
    : Error(failure.kind(), failure.code(), failure.what() + (advice.empty() ? "" : ". " + advice)),
      cause(failure.what()),
      advice(std::move(advice)) {}

Daemon::Daemon(const Arguments& arguments) : options_(arguments.connection) {
  options_.client_name = "arrayctl";
  options_.check_interrupt = CheckInterrupt;
  std::string address = arguments.address;
  if (address.empty()) address = client::DefaultAddress();
  if (address == "private") {
    session_ = connect(address, options_);
    address = session_.address();
  } else {
    client::TakeCredentialsFromEnvironment(options_);
  }
  address_ = Check("ARRAYD_ADDRESS", model::ParseAddress(address));
}

Daemon::~Daemon() = default;

const Session& Daemon::session() {
  if (!session_.valid()) session_ = connect(model::ToString(address_), options_);
  return session_;
}

Daemon::Caller& Daemon::admin() {
  if (!admin_) admin_ = std::make_unique<Caller>(address_, options_, /*proves_identity=*/true);
  return *admin_;
}

void Daemon::Ask(const char* method, const google::protobuf::MessageLite& request,
                 google::protobuf::MessageLite& response) {
  admin().Ask(method, request, response);
}

bool Daemon::IsServing() const {
  using Response = grpc::health::v1::HealthCheckResponse;
  ConnectOptions options = options_;
  options.token_file.clear();
  Caller caller(address_, options, /*proves_identity=*/false);
  const grpc::health::v1::HealthCheckRequest request;
  return caller.Ask<Response>("/grpc.health.v1.Health/Check", request).status() ==
         Response::SERVING;
}

StatusReport Daemon::Status() {
  const auto wire =
      admin().Ask<v1::DaemonStatus>("/arrayd.v1.AdminService/GetStatus", v1::GetStatusRequest());
  StatusReport status{.address = model::ToString(address_),
                      .version = wire.daemon_version(),
                      .admin = true,
                      .uptime = nanoseconds(wire.uptime_nanoseconds())};
  for (const v1::DeviceStatus& device : wire.devices()) {
    status.devices.push_back({.name = device.name(),
                              .description = device.description(),
                              .bytes_limit = device.bytes_limit(),
                              .bytes_in_use = device.bytes_in_use(),
                              .bytes_cached = device.bytes_cached(),
                              .bytes_spilled = device.bytes_spilled()});
  }
  if (status.devices.empty()) client::Throw(absl::InternalError("the daemon lists no device"));
  for (const v1::TenantStatus& tenant : wire.tenants()) {
    status.tenants.push_back(ToReport(tenant, status.devices));
  }
  return status;
}

std::vector<SessionReport> Daemon::Sessions() {
  std::vector<SessionReport> all;
  v1::ListSessionsRequest request;
  while (true) {
    const auto page =
        admin().Ask<v1::ListSessionsResponse>("/arrayd.v1.AdminService/ListSessions", request);
    if (page.sessions().empty()) return all;
    for (const v1::SessionStatus& wire : page.sessions()) {
      all.push_back({.number = wire.number(),
                     .tenant = wire.tenant(),
                     .client_name = wire.client_name(),
                     .age = nanoseconds(wire.age_nanoseconds()),
                     .connected = wire.connected(),
                     .resumes = wire.resumes(),
                     .bytes_in_use = wire.bytes_in_use(),
                     .operations = wire.operations()});
      if (wire.pid() != 0) all.back().pid = wire.pid();
    }
    request.set_after_number(all.back().number);
  }
}

void Daemon::Kill(uint64_t session) {
  v1::KillSessionRequest request;
  request.set_number(session);
  admin().Ask<v1::KillSessionResponse>("/arrayd.v1.AdminService/KillSession", request);
}

std::vector<NamedArray> Daemon::AllArrays() {
  const std::vector<DeviceReport> devices = Status().devices;
  std::vector<NamedArray> all;
  v1::ListNamedArraysRequest request;
  while (true) {
    auto page = admin().Ask<v1::ListNamedArraysResponse>("/arrayd.v1.AdminService/ListNamedArrays",
                                                         request);
    if (page.arrays().empty()) return all;
    // The codec reads these as part of a completion.
    v1::Completion carrier;
    carrier.mutable_named()->Swap(page.mutable_arrays());
    const model::Completion decoded = codec::Decode(std::move(carrier));
    Check("ls", decoded.status);
    for (const model::NamedArray& named : decoded.named) {
      all.push_back(client::ToPublic(named, devices.at(named.device).name));
    }
    request.set_after_owner(all.back().owner);
    request.set_after_name(all.back().name);
  }
}

void Daemon::Remove(const std::string& owner, const std::string& name) {
  Check("rm", model::CheckNames(model::action::Attach{.name = name, .owner = owner}));
  v1::RemoveNamedArrayRequest request;
  request.set_owner(owner);
  request.set_name(name);
  admin().Ask<v1::RemoveNamedArrayResponse>("/arrayd.v1.AdminService/RemoveNamedArray", request);
}

}  // namespace arrayd::cli
