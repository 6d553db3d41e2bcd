#include "proto/token/pem.h"

#include <fmt/core.h>
#include <openssl/err.h>

#include <functional>
#include <vector>

#include <openssl/x509.h>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"
#include "proto/token/certificate.h"

namespace arrayd::token {
namespace {

constexpr int kMinSecurityBits = 112;

absl::Status Refusal(std::string_view reason) {
  return model::Error(model::ErrorKind::kValue, reason);
}

absl::Status CheckCertificates(const std::string& text) {
  bool damaged = false;
  const size_t count = ParseCertificates(text, &damaged).size();
  if (damaged) return Refusal(fmt::format("its certificate {} is damaged", count + 1));
  return count > 0 ? absl::OkStatus() : Refusal("it holds no PEM certificate");
}

absl::Status CheckKey(const std::string& text, const std::string& chain) {
  const Key key = ParseKey(text);
  if (!key) return Refusal("it holds no PEM private key without a password");
  if (EVP_PKEY_get_security_bits(key.get()) < kMinSecurityBits) {
    return Refusal("the key is too short: RSA needs 2048 bits, and a curve 224");
  }
  const std::vector<Certificate> certificates = ParseCertificates(chain);
  if (!certificates.empty() && X509_check_private_key(certificates[0].get(), key.get()) == 1) {
    return absl::OkStatus();
  }
  return Refusal("it is not the key of the certificate");
}

absl::StatusOr<std::string> Read(std::string_view option, const std::string& path,
                                 const std::function<absl::Status(const std::string&)>& check) {
  // The path's place is an easy one to put a key in by mistake.
  if (path.find("-----BEGIN") != std::string::npos) {
    return Refusal(fmt::format("{} is the path of a file, and not its contents", option));
  }
  // gRPC would take what is left in the thread's queue for its own errors.
  const absl::Cleanup clear = [] { ERR_clear_error(); };
  absl::StatusOr<std::string> text = model::ReadTextFile(path);
  ARRAYD_RETURN_IF_ERROR(model::InContext(fmt::format("{} {}", option, path),
                                          text.ok() ? check(*text) : text.status()));
  return text;
}

}  // namespace

absl::StatusOr<std::string> ReadCertificates(std::string_view option, const std::string& path) {
  return Read(option, path, CheckCertificates);
}

absl::StatusOr<std::string> ReadKey(std::string_view option, const std::string& path,
                                    const std::string& chain) {
  return Read(option, path, [&](const std::string& text) { return CheckKey(text, chain); });
}

}  // namespace arrayd::token
