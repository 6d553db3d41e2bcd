#pragma once

#include <sys/socket.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/token/token.h"
#include "server/auth/tickets.h"

namespace grpc {
class ServerContext;
}

namespace arrayd::tenant {
class Tenant;
class Tenants;
}  // namespace arrayd::tenant

namespace arrayd::auth {

inline constexpr std::string_view kAnonymous = "anonymous";
inline constexpr std::string_view kUidPrefix = "uid:";
inline constexpr std::string_view kCertificatePrefix = "cert:";

std::string TenantOfUid(uid_t uid);

absl::StatusOr<std::vector<token::Entry>> ReadTokens(const std::filesystem::path& file);

// Where a caller who proves nothing is let in.
enum class Anonymous { kNowhere, kOnUnixSockets, kEverywhere };

struct Rules {
  std::filesystem::path token_file;
  Anonymous anonymous = Anonymous::kEverywhere;
};

// Decides which tenant a caller is. Thread-safe.
class Authenticator {
 public:
  static absl::StatusOr<std::unique_ptr<Authenticator>> Create(Rules rules,
                                                               tenant::Tenants& tenants);

  // Every call begins with this. Its bearer token decides; else its certificate; else the ticket
  // that it or an earlier call on its connection presented. The call then counts as the tenant's.
  absl::StatusOr<tenant::Tenant*> Identify(const grpc::ServerContext& context);

  // The process of a caller that has been identified, if a ticket has told of it, and else 0.
  pid_t ProcessOf(const grpc::ServerContext& context);

  // The tenants whose sessions a peer of the side socket may use. `token` may be empty.
  absl::StatusOr<std::vector<tenant::Tenant*>> IdentifyLocal(uid_t uid, std::string_view token);

  bool takes_tokens() const { return !rules_.token_file.empty(); }
  Tickets& tickets() { return tickets_; }
  // How many callers have proved no identity that is let in.
  int64_t refusals() const { return refusals_; }

  // Reads the token file again, cancels the calls made with tokens that are gone, and returns the
  // tenants that have none left. A failure changes nothing.
  absl::StatusOr<std::vector<std::string>> ReloadTokens();

 private:
  Authenticator(Rules rules, tenant::Tenants& tenants)
      : rules_(std::move(rules)), tenants_(tenants) {}

  absl::StatusOr<tenant::Tenant*> Admit(const grpc::ServerContext& context);

  // These need the lock.
  absl::StatusOr<std::string> NameOfToken(const token::Digest& digest) const;
  absl::StatusOr<std::string> NameOfConnection(const grpc::ServerContext& context) const;
  absl::Status RedeemTicket(const grpc::ServerContext& context);

  const Rules rules_;
  tenant::Tenants& tenants_;
  Tickets tickets_;
  std::atomic<int64_t> refusals_ = 0;
  // Also guards what is noted on gRPC's connections.
  std::mutex mutex_;
  std::vector<token::Entry> tokens_;
};

}  // namespace arrayd::auth
