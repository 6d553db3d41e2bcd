#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "absl/status/status.h"
#include "proto/token/token.h"

namespace grpc {
class ServerContext;
}

namespace arrayd::tenant {
class Tenant;
}

namespace arrayd::auth {

// The calls in progress, each of which holds a thread. It bounds those of each tenant, and those of
// strangers: callers who have proved nothing, as health and reflection allow. Thread-safe.
class Calls {
 public:
  // There is one, as gRPC has one hook for a process. The first use must precede any grpc::Server.
  static Calls& Get();

  // For gRPC's hook.
  void Begin(const grpc::ServerContext& context);
  void End(const grpc::ServerContext& context);

  // Makes a stranger's call the tenant's, unless that has too many.
  absl::Status Adopt(const grpc::ServerContext& context, const tenant::Tenant& tenant,
                     const std::optional<token::Digest>& token);

  void CancelThoseWith(const std::set<token::Digest>& tokens);

 private:
  struct Owner {
    const tenant::Tenant* tenant;
    std::optional<token::Digest> token;
  };

  Calls() = default;

  std::mutex mutex_;
  std::list<const grpc::ServerContext*> strangers_;  // Oldest first.
  std::unordered_map<const grpc::ServerContext*, Owner> adopted_;
  std::unordered_map<const tenant::Tenant*, int64_t> counts_;
};

}  // namespace arrayd::auth
