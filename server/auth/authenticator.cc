#include "server/auth/authenticator.h"

#include <fmt/core.h>
#include <grpc/grpc_security.h>
#include <grpcpp/server_context.h>

#include <optional>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"
#include "server/auth/calls.h"
#include "server/tenant/tenant.h"

namespace arrayd::auth {
namespace {

// What a ticket leaves on its connection.
constexpr const char* kTenantProperty = "arrayd_tenant";
constexpr const char* kProcessProperty = "arrayd_process";

absl::Status Refusal(std::string_view reason) {
  return model::Error(model::ErrorKind::kPermission, absl::StatusCode::kUnauthenticated, reason);
}

// What is known of the connection that a call came by. All its calls share that.
class Peer {
 public:
  explicit Peer(const grpc::ServerContext& context) {
    grpc_call* call = const_cast<grpc::ServerContext&>(context).c_call();
    if (call != nullptr) properties_.reset(grpc_call_auth_context(call));
  }

  std::optional<std::string> Find(const char* name) const {
    auto all = grpc_auth_context_find_properties_by_name(properties_.get(), name);
    const grpc_auth_property* first = grpc_auth_property_iterator_next(&all);
    if (first == nullptr) return std::nullopt;
    return std::string(first->value, first->value_length);
  }

  void Add(const char* name, const std::string& value) {
    if (properties_) grpc_auth_context_add_cstring_property(properties_.get(), name, value.c_str());
  }

 private:
  std::unique_ptr<grpc_auth_context, void (*)(grpc_auth_context*)> properties_{
      nullptr, grpc_auth_context_release};
};

bool IsOnUnixSocket(const grpc::ServerContext& context) {
  return context.peer().starts_with("unix");
}

std::optional<std::string_view> Metadata(const grpc::ServerContext& context, std::string_view key) {
  const auto found = context.client_metadata().find({key.data(), key.size()});
  if (found == context.client_metadata().end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

absl::StatusOr<std::optional<token::Digest>> BearerToken(const grpc::ServerContext& context) {
  const std::optional<std::string_view> value = Metadata(context, token::kAuthorizationKey);
  if (!value) return std::optional<token::Digest>();
  if (!absl::StartsWithIgnoreCase({value->data(), value->size()},
                                  {token::kScheme.data(), token::kScheme.size()})) {
    return Refusal("the authorization must be `Bearer` and a token");
  }
  const std::string_view bearer = value->substr(token::kScheme.size());
  if (const absl::Status form = token::CheckToken(bearer); !form.ok()) {
    return Refusal(std::string(form.message()));
  }
  return std::optional(token::Hash(bearer));
}

}  // namespace

std::string TenantOfUid(uid_t uid) { return fmt::format("{}{}", kUidPrefix, uid); }

absl::StatusOr<std::vector<token::Entry>> ReadTokens(const std::filesystem::path& file) {
  const absl::StatusOr<std::string> text = model::ReadTextFile(file.string());
  auto entries = text.ok() ? token::ParseFile(*text) : text.status();
  ARRAYD_RETURN_IF_ERROR(model::InContext("--token-file " + file.string(), entries.status()));
  return entries;
}

absl::StatusOr<std::unique_ptr<Authenticator>> Authenticator::Create(Rules rules,
                                                                     tenant::Tenants& tenants) {
  Calls::Get();
  std::unique_ptr<Authenticator> made(new Authenticator(std::move(rules), tenants));
  ARRAYD_RETURN_IF_ERROR(made->ReloadTokens().status());
  return made;
}

absl::StatusOr<tenant::Tenant*> Authenticator::Identify(const grpc::ServerContext& context) {
  absl::StatusOr<tenant::Tenant*> tenant = Admit(context);
  if (absl::IsUnauthenticated(tenant.status())) ++refusals_;
  return tenant;
}

absl::StatusOr<tenant::Tenant*> Authenticator::Admit(const grpc::ServerContext& context) {
  ARRAYD_ASSIGN_OR_RETURN(const std::optional<token::Digest> digest, BearerToken(context));
  // Held until the call is adopted, so that a reload cannot miss it.
  const std::lock_guard lock(mutex_);
  ARRAYD_RETURN_IF_ERROR(RedeemTicket(context));
  ARRAYD_ASSIGN_OR_RETURN(const std::string name,
                          digest ? NameOfToken(*digest) : NameOfConnection(context));
  tenant::Tenant& tenant = tenants_.Get(name);
  ARRAYD_RETURN_IF_ERROR(Calls::Get().Adopt(context, tenant, digest));
  return &tenant;
}

pid_t Authenticator::ProcessOf(const grpc::ServerContext& context) {
  const std::lock_guard lock(mutex_);
  pid_t pid = 0;
  return absl::SimpleAtoi(Peer(context).Find(kProcessProperty).value_or(""), &pid) ? pid : 0;
}

absl::StatusOr<std::vector<tenant::Tenant*>> Authenticator::IdentifyLocal(uid_t uid,
                                                                          std::string_view token) {
  if (!token.empty()) {
    const std::lock_guard lock(mutex_);
    const absl::StatusOr<std::string> name = NameOfToken(token::Hash(token));
    if (name.ok()) return std::vector{&tenants_.Get(*name)};
    ++refusals_;
    return name.status();
  }
  std::vector tenants = {&tenants_.Get(TenantOfUid(uid))};
  if (rules_.anonymous != Anonymous::kNowhere) tenants.push_back(&tenants_.Get(kAnonymous));
  return tenants;
}

absl::StatusOr<std::vector<std::string>> Authenticator::ReloadTokens() {
  if (!takes_tokens()) return std::vector<std::string>();
  ARRAYD_ASSIGN_OR_RETURN(std::vector<token::Entry> entries, ReadTokens(rules_.token_file));
  std::set<std::pair<std::string, token::Digest>> kept;
  std::set<std::string> names;
  for (const token::Entry& entry : entries) {
    kept.emplace(entry.name, entry.digest);
    names.insert(entry.name);
  }

  const std::lock_guard lock(mutex_);
  std::set<token::Digest> revoked;
  std::set<std::string> shut_out;
  for (const token::Entry& old : std::exchange(tokens_, std::move(entries))) {
    if (!kept.contains({old.name, old.digest})) revoked.insert(old.digest);
    if (!names.contains(old.name)) shut_out.insert(old.name);
  }
  Calls::Get().CancelThoseWith(revoked);
  return std::vector(shut_out.begin(), shut_out.end());
}

absl::StatusOr<std::string> Authenticator::NameOfToken(const token::Digest& digest) const {
  if (!takes_tokens()) return Refusal("a token came, and the daemon has no --token-file");
  const token::Entry* match = nullptr;
  for (const token::Entry& entry : tokens_) {
    if (token::Equal(entry.digest, digest)) match = &entry;
  }
  if (match == nullptr) return Refusal("the token is unknown, or has been revoked");
  return match->name;
}

absl::StatusOr<std::string> Authenticator::NameOfConnection(
    const grpc::ServerContext& context) const {
  const Peer peer(context);
  // The handshake lets no certificate through that it has not verified.
  if (peer.Find(GRPC_X509_PEM_CERT_PROPERTY_NAME)) {
    const std::string subject = peer.Find(GRPC_X509_SUBJECT_PROPERTY_NAME).value_or("");
    if (subject.empty()) return Refusal("the client's certificate has no subject");
    return fmt::format("{}{}", kCertificatePrefix, subject);
  }
  if (std::optional<std::string> name = peer.Find(kTenantProperty)) return *std::move(name);
  if (rules_.anonymous == Anonymous::kEverywhere ||
      (rules_.anonymous == Anonymous::kOnUnixSockets && IsOnUnixSocket(context))) {
    return std::string(kAnonymous);
  }
  return Refusal(
      "anonymous callers are not let in here: give a token or a client certificate, or use a Unix "
      "socket that has its side socket beside it");
}

absl::Status Authenticator::RedeemTicket(const grpc::ServerContext& context) {
  const std::optional<std::string_view> ticket = Metadata(context, token::kTicketKey);
  if (!ticket) return absl::OkStatus();
  const std::optional<ucred> holder = tickets_.Redeem(*ticket);
  if (!holder) return Refusal("the ticket is unknown, has been used or has expired");
  if (!IsOnUnixSocket(context)) return Refusal("a ticket serves only on a Unix socket");
  Peer peer(context);
  const std::string name = TenantOfUid(holder->uid);
  if (const std::optional<std::string> earlier = peer.Find(kTenantProperty)) {
    return earlier == name ? absl::OkStatus() : Refusal("this connection is another user's");
  }
  peer.Add(kTenantProperty, name);
  peer.Add(kProcessProperty, std::to_string(holder->pid));
  return absl::OkStatus();
}

}  // namespace arrayd::auth
