#include "client/cli/daemon.h"

#include <fmt/core.h>

#include <optional>
#include <utility>

#include "arrayd/v1/admin.pb.h"
#include "client/cli/caller.h"
#include "client/cli/terminal.h"
#include "client/src/array/named.h"
#include "client/src/transport/credentials.h"
#include "client/src/transport/default_address.h"
#include "client/src/transport/errors.h"
#include "grpc/health/v1/health.pb.h"
#include "proto/codec/codec.h"
#include "proto/model/naming.h"

namespace arrayd::cli {
namespace {

using client::Check;
using std::chrono::nanoseconds;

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

Caller& Daemon::caller() {
  if (!caller_) caller_ = std::make_unique<Caller>(address_, options_, /*proves_identity=*/true);
  return *caller_;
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
      caller().Ask<v1::DaemonStatus>("/arrayd.v1.AdminService/GetStatus", v1::GetStatusRequest());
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
        caller().Ask<v1::ListSessionsResponse>("/arrayd.v1.AdminService/ListSessions", request);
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
  caller().Ask<v1::KillSessionResponse>("/arrayd.v1.AdminService/KillSession", request);
}

std::vector<NamedArray> Daemon::AllArrays() {
  const std::vector<DeviceReport> devices = Status().devices;
  std::vector<NamedArray> all;
  v1::ListNamedArraysRequest request;
  while (true) {
    auto page = caller().Ask<v1::ListNamedArraysResponse>("/arrayd.v1.AdminService/ListNamedArrays",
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
  caller().Ask<v1::RemoveNamedArrayResponse>("/arrayd.v1.AdminService/RemoveNamedArray", request);
}

}  // namespace arrayd::cli
