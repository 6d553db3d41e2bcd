#pragma once

#include <openssl/types.h>

#include <string>
#include <string_view>

#include "absl/status/status.h"

// What users are told when TLS fails, with advice.
namespace arrayd::client {

// For a check of the peer's certificate that has just failed.
absl::Status WhyUntrusted(X509_STORE_CTX* check, const std::string& server_name,
                          bool trusts_system);
// For a peer that asked for a certificate and then hung up. `shown` is null if there was none.
absl::Status WhyRefused(const X509* shown);

absl::Status NoTls();
absl::Status HungUpOnTls();
absl::Status NoHttp2();
// With the reason that is in OpenSSL's queue.
absl::Status TlsFailure(std::string_view what);

}  // namespace arrayd::client
