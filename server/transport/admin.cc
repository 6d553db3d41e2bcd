#include "server/transport/admin.h"

#include <spdlog/spdlog.h>

#include <tuple>
#include <vector>

#include "proto/codec/codec.h"
#include "proto/codec/grpc_status.h"
#include "proto/model/error.h"
#include "proto/model/naming.h"
#include "proto/model/protocol.h"
#include "proto/model/quote.h"
#include "server/store/catalog.h"

namespace arrayd::transport {
namespace {

// A page ends with the entry that passes this.
constexpr size_t kPageBytes = model::kMaxMessageBytes / 4;

int64_t Nanoseconds(std::chrono::nanoseconds time) { return time.count(); }

v1::Quota Describe(int64_t used, int64_t limit) {
  v1::Quota wire;
  wire.set_used(used);
  if (limit != tenant::Quota::kUnlimited) wire.set_limit(limit);
  return wire;
}

v1::Quota Describe(const tenant::Quota& quota) { return Describe(quota.used(), quota.limit()); }

void DescribeDevices(memory::Places& places, v1::DaemonStatus& status) {
  const std::vector<kernels::DeviceInfo> devices = places.Describe();
  for (int place = 0; place < places.size(); ++place) {
    v1::DeviceStatus& wire = *status.add_devices();
    wire.set_name(devices[place].name);
    wire.set_description(devices[place].description);
    wire.set_bytes_limit(devices[place].memory_bytes);
    if (!places.is_open(place)) continue;
    // For the tenants' busy times, which are read next.
    places.pool(place).device().SettleShares();
    const memory::Pool::Usage usage = places.pool(place).usage();
    wire.set_bytes_in_use(usage.in_use);
    wire.set_bytes_cached(usage.cached);
    wire.set_bytes_spilled(places.spilled(place).now);
  }
}

void Describe(tenant::Tenant& tenant, int places, v1::TenantStatus& wire) {
  const tenant::Policy& policy = tenant.policy();
  wire.set_name(tenant.name());
  wire.set_admin(policy.admin);
  wire.set_weight(policy.weight);

  auto& quotas = *wire.mutable_quotas();
  quotas["host-memory"] = Describe(tenant.memory().host_in_use(),
                                   policy.host_memory.value_or(tenant::Quota::kUnlimited));
  quotas["persisted"] = Describe(tenant.persisted());
  quotas["sessions"] = Describe(tenant.sessions());
  quotas["handles"] = Describe(tenant.handles());
  quotas["queued"] = Describe(tenant.queued());
  quotas["names"] = Describe(tenant.names());

  for (int place = 0; place < places; ++place) {
    v1::TenantDeviceStatus& device = *wire.add_devices();
    const auto usage = tenant.memory().usage(place);
    if (policy.device_memory) device.set_bytes_limit(*policy.device_memory);
    device.set_bytes_in_use(usage.in_use - usage.spilled);
    device.set_bytes_spilled(usage.spilled);
    device.set_busy_nanoseconds(Nanoseconds(tenant.share(place)->device_time()));
  }
}

void Describe(const Registry::Row& row, v1::SessionStatus& wire) {
  wire.set_number(row.number);
  wire.set_tenant(row.session->tenant().name());
  wire.set_client_name(row.client_name);
  wire.set_pid(row.pid);
  wire.set_age_nanoseconds(Nanoseconds(std::chrono::system_clock::now() - row.started));
  wire.set_connected(row.connected);
  wire.set_resumes(row.resumes);
  wire.set_bytes_in_use(row.session->bytes_in_use());
  wire.set_operations(row.session->operations());
}

}  // namespace

void DescribeUse(session::Resources& resources, v1::DaemonStatus& status) {
  DescribeDevices(resources.places, status);
  for (tenant::Tenant* tenant : resources.tenants.All()) {
    Describe(*tenant, resources.places.size(), *status.add_tenants());
  }
}

grpc::Status Admin::ServeAdmin(
    const grpc::ServerContext& context,
    absl::FunctionRef<absl::Status(const tenant::Tenant& caller)> serve) {
  const absl::StatusOr<tenant::Tenant*> caller = authenticator_.Identify(context);
  if (!caller.ok()) return codec::ToGrpc(caller.status());
  if ((*caller)->policy().admin) return codec::ToGrpc(serve(**caller));
  return codec::ToGrpc(
      model::Error(model::ErrorKind::kPermission,
                   fmt::format("this call needs the admin role, which the tenant {} lacks",
                               model::Quote((*caller)->name()))));
}

grpc::Status Admin::GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* /*request*/,
                              v1::DaemonStatus* response) {
  return ServeAdmin(*context, [&](const tenant::Tenant& /*caller*/) {
    response->set_daemon_version(ARRAYD_VERSION);
    response->set_uptime_nanoseconds(Nanoseconds(std::chrono::steady_clock::now() - started_));
    DescribeUse(resources_, *response);
    return absl::OkStatus();
  });
}

grpc::Status Admin::ListSessions(grpc::ServerContext* context,
                                 const v1::ListSessionsRequest* request,
                                 v1::ListSessionsResponse* response) {
  return ServeAdmin(*context, [&](const tenant::Tenant& /*caller*/) {
    size_t bytes = 0;
    for (const Registry::Row& row : registry_.List()) {
      if (row.number <= request->after_number()) continue;
      v1::SessionStatus& wire = *response->add_sessions();
      Describe(row, wire);
      bytes += wire.ByteSizeLong();
      if (bytes > kPageBytes) break;
    }
    return absl::OkStatus();
  });
}

grpc::Status Admin::KillSession(grpc::ServerContext* context, const v1::KillSessionRequest* request,
                                v1::KillSessionResponse* /*response*/) {
  return ServeAdmin(*context, [&](const tenant::Tenant& caller) {
    return registry_.Kill(request->number(), fmt::format("the administrator {} ended it",
                                                         model::Quote(caller.name())));
  });
}

grpc::Status Admin::ListNamedArrays(grpc::ServerContext* context,
                                    const v1::ListNamedArraysRequest* request,
                                    v1::ListNamedArraysResponse* response) {
  return ServeAdmin(*context, [&](const tenant::Tenant& /*caller*/) {
    const auto after = std::tie(request->after_owner(), request->after_name());
    size_t bytes = 0;
    for (const model::NamedArray& array : resources_.catalog.All()) {
      if (std::tie(array.owner, array.name) <= after) continue;
      v1::NamedArray& wire = *response->add_arrays();
      codec::Encode(array, wire);
      bytes += wire.ByteSizeLong();
      if (bytes > kPageBytes) break;
    }
    return absl::OkStatus();
  });
}

grpc::Status Admin::RemoveNamedArray(grpc::ServerContext* context,
                                     const v1::RemoveNamedArrayRequest* request,
                                     v1::RemoveNamedArrayResponse* /*response*/) {
  return ServeAdmin(*context, [&](const tenant::Tenant& caller) {
    ARRAYD_RETURN_IF_ERROR(model::CheckNames(
        model::action::Attach{.name = request->name(), .owner = request->owner()}));
    ARRAYD_RETURN_IF_ERROR(resources_.catalog.Remove(request->owner(), request->name()));
    spdlog::info("{} removed the array {} of {}", model::Quote(caller.name()),
                 model::Quote(request->name()), model::Quote(request->owner()));
    return absl::OkStatus();
  });
}

}  // namespace arrayd::transport
