#include "client/src/transport/tls_errors.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/err.h>

#include <array>
#include <memory>
#include <vector>

#include <openssl/x509v3.h>

#include "absl/strings/str_join.h"
#include "client/src/transport/errors.h"
#include "proto/model/quote.h"
#include "proto/token/certificate.h"

namespace arrayd::client {
namespace {

constexpr size_t kMostNamesShown = 8;

std::vector<std::string> AlternativeNames(const X509* certificate) {
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::vector<std::string> texts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()) && texts.size() < kMostNamesShown; ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    std::string text(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                     ASN1_STRING_length(value));
    if (type == GEN_IPADD) {
      if (text.size() != sizeof(in_addr) && text.size() != sizeof(in6_addr)) continue;
      std::array<char, INET6_ADDRSTRLEN> number{};
      text = inet_ntop(text.size() == sizeof(in_addr) ? AF_INET : AF_INET6, text.data(),
                       number.data(), number.size());
    }
    texts.push_back(model::Quote(text));
  }
  return texts;
}

absl::Status WrongName(const X509* certificate, const std::string& name) {
  std::vector<std::string> names = AlternativeNames(certificate);
  if (names.empty()) names = {model::Quote(token::NameText(X509_get_subject_name(certificate)))};
  return Obstacle(fmt::format("its certificate is for {}, and not for the name {}",
                              absl::StrJoin(names, ", "), model::Quote(name)),
                  "Connect by a name that it has, or give that name as tls_server_name or "
                  "ARRAYD_TLS_SERVER_NAME.");
}

absl::Status CheckDates(const X509* certificate, const std::string& whose) {
  const token::Validity validity = token::ValidityOf(certificate);
  const auto now = token::Validity::Now();
  if (now > validity.end) {
    return Obstacle(fmt::format("{} expired on {}", whose, token::DateText(validity.end)),
                    "Renew it, or correct this machine's clock.");
  }
  if (now >= validity.start) return absl::OkStatus();
  return Obstacle(fmt::format("{} is not valid before {}", whose, token::DateText(validity.start)),
                  "Check the clocks of this machine and of the one that issued it.");
}

std::string IssuerOf(const X509* certificate) {
  return model::Quote(token::NameText(X509_get_issuer_name(certificate)));
}

}  // namespace

absl::Status WhyUntrusted(X509_STORE_CTX* check, const std::string& server_name,
                          bool trusts_system) {
  const X509* certificate = X509_STORE_CTX_get_current_cert(check);
  const int error = X509_STORE_CTX_get_error(check);
  switch (error) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return WrongName(certificate, server_name);
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return Obstacle(
          fmt::format("its certificate is not trusted: it is signed by {}, an authority that is "
                      "not {}",
                      IssuerOf(certificate), trusts_system ? "one of the system's" : "in tls_ca"),
          "Give that authority's certificate as tls_ca or ARRAYD_TLS_CA, and check that the "
          "daemon's --tls-cert holds any intermediate ones.");
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      ARRAYD_RETURN_IF_ERROR(CheckDates(certificate, X509_STORE_CTX_get_error_depth(check) == 0
                                                         ? "its certificate"
                                                         : "the certificate of its authority"));
      [[fallthrough]];
    default:
      return Obstacle(
          fmt::format("its certificate is not trusted: {}", X509_verify_cert_error_string(error)),
          "Issue the daemon a new certificate.");
  }
}

absl::Status WhyRefused(const X509* shown) {
  if (shown == nullptr) {
    return Obstacle("it requires a client certificate, and this client has none",
                    "Give one as tls_cert and tls_key, or as ARRAYD_TLS_CERT and ARRAYD_TLS_KEY.");
  }
  ARRAYD_RETURN_IF_ERROR(CheckDates(shown, "the client certificate"));
  return Obstacle(
      fmt::format("it refused the client certificate, which is signed by {}", IssuerOf(shown)),
      "Use one of an authority in the daemon's --tls-client-ca. The daemon's log may say more.");
}

absl::Status NoTls() {
  return Obstacle("this client uses TLS, and that port speaks clear text",
                  "Start the daemon with --tls-cert and --tls-key, or leave out the client's tls "
                  "options and ARRAYD_TLS variables.");
}

absl::Status HungUpOnTls() {
  return Obstacle("it closed the connection without an answer to TLS",
                  "Check that the daemon has --tls-cert, that it runs if this is a tunnel to it, "
                  "and that it has not reached its --max-connections.");
}

absl::Status NoHttp2() {
  return Obstacle("it does not offer HTTP/2, which gRPC needs",
                  "Check the port. If that is a proxy's, turn HTTP/2 on in it.");
}

absl::Status TlsFailure(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return model::Error(model::ErrorKind::kConnection,
                      fmt::format("{}: {}", what, reason != nullptr ? reason : "no reason given"));
}

}  // namespace arrayd::client
