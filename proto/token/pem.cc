#include "proto/token/pem.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <functional>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "proto/model/error.h"
#include "proto/model/text_file.h"

namespace arrayd::token {
namespace {

constexpr int kMinSecurityBits = 112;

struct Free {
  void operator()(BIO* source) const { BIO_free(source); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
};
using Source = std::unique_ptr<BIO, Free>;
using Certificate = std::unique_ptr<X509, Free>;

absl::Status Refusal(std::string_view reason) {
  return model::Error(model::ErrorKind::kValue, reason);
}

// Otherwise OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Source SourceOf(const std::string& text) {
  return Source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

Certificate Next(const Source& source) {
  return Certificate(PEM_read_bio_X509(source.get(), nullptr, NoPassword, nullptr));
}

absl::Status CheckCertificates(const std::string& text) {
  const Source source = SourceOf(text);
  int count = 0;
  while (Next(source)) ++count;
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return Refusal(fmt::format("its certificate {} is damaged", count + 1));
  }
  return count > 0 ? absl::OkStatus() : Refusal("it holds no PEM certificate");
}

absl::Status CheckKey(const std::string& text, const std::string& chain) {
  const std::unique_ptr<EVP_PKEY, Free> key(
      PEM_read_bio_PrivateKey(SourceOf(text).get(), nullptr, NoPassword, nullptr));
  if (!key) return Refusal("it holds no PEM private key without a password");
  if (EVP_PKEY_get_security_bits(key.get()) < kMinSecurityBits) {
    return Refusal("the key is too short: RSA needs 2048 bits, and a curve 224");
  }
  const Certificate certificate = Next(SourceOf(chain));
  if (certificate && X509_check_private_key(certificate.get(), key.get()) == 1) {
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
