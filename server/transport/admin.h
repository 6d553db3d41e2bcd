#pragma once

#include <chrono>

#include "absl/functional/function_ref.h"
#include "arrayd/v1/admin.grpc.pb.h"
#include "server/auth/authenticator.h"
#include "server/transport/registry.h"

namespace arrayd::transport {

// Fills in the devices and the tenants.
void DescribeUse(session::Resources& resources, v1::DaemonStatus& status);

// Shows and ends what any tenant has, for callers with the admin role.
class Admin final : public v1::AdminService::Service {
 public:
  Admin(session::Resources& resources, Registry& registry, auth::Authenticator& authenticator)
      : resources_(resources), registry_(registry), authenticator_(authenticator) {}

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::DaemonStatus* response) override;
  grpc::Status ListSessions(grpc::ServerContext* context, const v1::ListSessionsRequest* request,
                            v1::ListSessionsResponse* response) override;
  grpc::Status KillSession(grpc::ServerContext* context, const v1::KillSessionRequest* request,
                           v1::KillSessionResponse* response) override;
  grpc::Status ListNamedArrays(grpc::ServerContext* context,
                               const v1::ListNamedArraysRequest* request,
                               v1::ListNamedArraysResponse* response) override;
  grpc::Status RemoveNamedArray(grpc::ServerContext* context,
                                const v1::RemoveNamedArrayRequest* request,
                                v1::RemoveNamedArrayResponse* response) override;

 private:
  grpc::Status ServeAdmin(const grpc::ServerContext& context,
                          absl::FunctionRef<absl::Status(const tenant::Tenant& caller)> serve);

  session::Resources& resources_;
  Registry& registry_;
  auth::Authenticator& authenticator_;
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace arrayd::transport
