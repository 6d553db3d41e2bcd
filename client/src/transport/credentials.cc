#include "client/src/transport/credentials.h"

#include <fmt/core.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "client/src/transport/side_socket.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"
#include "proto/token/pem.h"
#include "proto/token/token.h"

namespace arrayd::client {
namespace {

using model::ErrorKind;

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

absl::StatusOr<std::string> ReadToken(const ConnectOptions& options) {
  if (!options.token.empty()) {
    ARRAYD_RETURN_IF_ERROR(token::CheckToken(options.token));
    return options.token;
  }
  if (options.token_file.empty()) return std::string();
  absl::StatusOr<std::string> text = model::ReadTextFile(options.token_file);
  if (text.ok()) absl::StripAsciiWhitespace(&*text);
  // Without the path, which could be a token in the wrong place.
  ARRAYD_RETURN_IF_ERROR(model::InContext("token_file or ARRAYD_TOKEN_FILE",
                                          text.ok() ? token::CheckToken(*text) : text.status()));
  return text;
}

bool WantsTls(const ConnectOptions& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty() ||
         !options.tls_key.empty();
}

}  // namespace

void TakeCredentialsFromEnvironment(ConnectOptions& options) {
  if (options.token_file.empty()) options.token_file = Variable("ARRAYD_TOKEN_FILE");
  if (options.tls_ca.empty()) options.tls_ca = Variable("ARRAYD_TLS_CA");
  if (options.tls_cert.empty()) options.tls_cert = Variable("ARRAYD_TLS_CERT");
  if (options.tls_key.empty()) options.tls_key = Variable("ARRAYD_TLS_KEY");
  // Whatever is not plainly a no is a yes, which is the safer mistake.
  const std::string tls = absl::AsciiStrToLower(Variable("ARRAYD_TLS"));
  if (!tls.empty() && tls != "0" && tls != "false") options.tls = true;
}

absl::StatusOr<Credentials> Credentials::For(const model::Address& address,
                                             const ConnectOptions& options) {
  Credentials credentials;
  if (address.is_unix()) credentials.socket_path_ = AbsoluteIfItFits(address.socket_path);
  ARRAYD_ASSIGN_OR_RETURN(credentials.token_, ReadToken(options));
  if (!address.is_unix() && WantsTls(options)) {
    ARRAYD_ASSIGN_OR_RETURN(credentials.tls_, ReadTls(options));
  }
  if (!credentials.token_.empty() && !credentials.tls_ && !model::IsLoopback(address)) {
    return model::Error(
        ErrorKind::kPermission,
        fmt::format("the token would go to {} in clear text: turn TLS on with tls or tls_ca, or "
                    "with ARRAYD_TLS=1 or ARRAYD_TLS_CA",
                    model::ToString(address)));
  }
  return credentials;
}

absl::StatusOr<Credentials::Tls> Credentials::ReadTls(const ConnectOptions& options) {
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return model::Error(ErrorKind::kValue, "tls_cert and tls_key go together");
  }
  Tls tls;
  if (!options.tls_ca.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(tls.authorities, token::ReadCertificates("tls_ca", options.tls_ca));
  }
  if (!options.tls_cert.empty()) {
    ARRAYD_ASSIGN_OR_RETURN(tls.certificate, token::ReadCertificates("tls_cert", options.tls_cert));
    ARRAYD_ASSIGN_OR_RETURN(tls.key, token::ReadKey("tls_key", options.tls_key, tls.certificate));
  }
  return tls;
}

grpc_channel_credentials* Credentials::NewChannelCredentials() const {
  if (!tls_) return grpc_insecure_credentials_create();
  grpc_ssl_pem_key_cert_pair pair{tls_->key.c_str(), tls_->certificate.c_str()};
  return grpc_ssl_credentials_create(
      tls_->authorities.empty() ? nullptr : tls_->authorities.c_str(),
      tls_->key.empty() ? nullptr : &pair, nullptr, nullptr);
}

Credentials::Metadata Credentials::ForCall() const {
  Metadata metadata;
  if (!token_.empty()) {
    metadata.emplace_back(token::kAuthorizationKey, fmt::format("{}{}", token::kScheme, token_));
  }
  return metadata;
}

absl::StatusOr<Credentials::Metadata> Credentials::ForHandshake(
    std::chrono::milliseconds patience, std::function<void()> check_interrupt) const {
  Metadata metadata = ForCall();
  if (socket_path_.empty()) return metadata;
  const SideSocket side_socket(socket_path_, "", patience, std::move(check_interrupt));
  // A daemon that is only busy must not take this user for anonymous.
  ARRAYD_ASSIGN_OR_RETURN(std::optional<std::string> ticket, side_socket.FetchTicket());
  if (ticket) metadata.emplace_back(token::kTicketKey, *std::move(ticket));
  return metadata;
}

}  // namespace arrayd::client
