#include "client/src/transport/credentials.h"

#include <fmt/core.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "client/src/transport/side_socket.h"
#include "proto/model/error.h"
#include "proto/model/quote.h"
#include "proto/token/token.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool WantsTls(const ConnectOptions& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty() ||
         !options.tls_key.empty() || !options.tls_server_name.empty();
}

absl::StatusOr<std::string> ServerName(const model::Address& address,
                                       const ConnectOptions& options) {
  const std::string& name = options.tls_server_name;
  if (address.is_unix() || name.empty()) return address.host;
  const auto parsed = model::ParseAddress(model::ToString({.host = name, .port = address.port}));
  if (parsed.ok() && !parsed->is_unix()) return parsed->host;
  return model::Error(ErrorKind::kValue,
                      fmt::format("tls_server_name or ARRAYD_TLS_SERVER_NAME: {} is not a host's "
                                  "name or number, without a port",
                                  model::Quote(name)));
}

// Gives nothing only if a daemon listens and has no side socket.
absl::StatusOr<std::optional<std::string>> FetchTicket(const Route& route,
                                                       std::chrono::milliseconds patience,
                                                       const std::function<void()>& interrupt) {
  const auto fetch = [&] {
    return SideSocket(route.address().socket_path, "", patience, interrupt).FetchTicket();
  };
  absl::StatusOr<std::optional<std::string>> ticket = fetch();
  if (ticket.ok() ? ticket->has_value() : absl::IsDeadlineExceeded(ticket.status())) return ticket;
  // A daemon may be just starting. It opens its side socket first, so once the main one answers,
  // the other is as it will stay.
  ARRAYD_RETURN_IF_ERROR(route.Connect(Patience(patience, interrupt)).status());
  return fetch();
}

}  // namespace

void TakeCredentialsFromEnvironment(ConnectOptions& options) {
  for (const auto& [option, variable] : {std::pair(&options.token_file, "ARRAYD_TOKEN_FILE"),
                                         {&options.tls_ca, "ARRAYD_TLS_CA"},
                                         {&options.tls_cert, "ARRAYD_TLS_CERT"},
                                         {&options.tls_key, "ARRAYD_TLS_KEY"},
                                         {&options.tls_server_name, "ARRAYD_TLS_SERVER_NAME"}}) {
    if (option->empty()) *option = Variable(variable);
  }
  AnchorSecretFiles(options);
  // Whatever is not plainly a no is a yes, which is the safer mistake.
  const std::string tls = absl::AsciiStrToLower(Variable("ARRAYD_TLS"));
  if (!tls.empty() && tls != "0" && tls != "false") options.tls = true;
}

absl::StatusOr<Credentials> Credentials::For(const model::Address& address,
                                             const ConnectOptions& options) {
  const bool with_tls = !address.is_unix() && WantsTls(options);
  ARRAYD_ASSIGN_OR_RETURN(SecretFiles secrets, SecretFiles::Read(options, with_tls));
  ARRAYD_ASSIGN_OR_RETURN(std::string server_name, ServerName(address, options));
  if (!secrets.token().empty() && !with_tls && !model::IsLoopback(address)) {
    return model::Error(
        ErrorKind::kPermission,
        fmt::format("the token would go to {} in clear text: turn TLS on with tls or tls_ca, or "
                    "with ARRAYD_TLS=1 or ARRAYD_TLS_CA",
                    model::ToString(address)));
  }
  return Credentials(Route(address), std::move(secrets), std::move(server_name));
}

Credentials::Metadata Credentials::ForCall() const {
  const std::string bearer = secrets_.token();
  if (bearer.empty()) return {};
  return {{std::string(token::kAuthorizationKey), fmt::format("{}{}", token::kScheme, bearer)}};
}

absl::StatusOr<Credentials::Metadata> Credentials::ForHandshake(
    std::chrono::milliseconds patience, const std::function<void()>& check_interrupt) const {
  Metadata metadata = ForCall();
  if (!route_.address().is_unix()) return metadata;
  const auto ticket = FetchTicket(route_, patience, check_interrupt);
  // Without its ticket a user would be anonymous. A token says who it is by itself.
  if (!ticket.ok() && (metadata.empty() || absl::IsDeadlineExceeded(ticket.status()))) {
    return ticket.status();
  }
  if (ticket.ok() && ticket->has_value()) metadata.emplace_back(token::kTicketKey, ticket->value());
  return metadata;
}

}  // namespace arrayd::client
