#include "proto/token/certificate.h"

#include <fmt/chrono.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <ctime>

#include "proto/model/quote.h"

namespace arrayd::token {
namespace {

using Memory = std::unique_ptr<BIO, Free>;

// Otherwise OpenSSL would ask at the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Memory SourceOf(const std::string& text) {
  return Memory(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::chrono::sys_seconds ToTime(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&parts)));
}

}  // namespace

void Free::operator()(BIO* source) const { BIO_free(source); }
void Free::operator()(X509* certificate) const { X509_free(certificate); }
void Free::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }

std::vector<Certificate> ParseCertificates(const std::string& text, bool* damaged) {
  const Memory source = SourceOf(text);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next);
  }
  if (damaged != nullptr) *damaged = ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE;
  // gRPC would take what is left in the thread's queue for its own errors.
  ERR_clear_error();
  return certificates;
}

Key ParseKey(const std::string& text) {
  Key key(PEM_read_bio_PrivateKey(SourceOf(text).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  return key;
}

Validity ValidityOf(const X509* certificate) {
  return {ToTime(X509_get0_notBefore(certificate)), ToTime(X509_get0_notAfter(certificate))};
}

std::string Expiry::ToText() const {
  return fmt::format("{} {} on {}", model::Quote(subject), is_past() ? "expired" : "expires",
                     DateText(end));
}

Expiry FirstExpiry(const std::string& text) {
  Expiry first;
  for (const Certificate& certificate : ParseCertificates(text)) {
    const std::chrono::sys_seconds end = ValidityOf(certificate.get()).end;
    if (end < first.end) first = {NameText(X509_get_subject_name(certificate.get())), end};
  }
  return first;
}

std::string DateText(std::chrono::sys_seconds time) {
  return fmt::format("{:%Y-%m-%d %H:%M} UTC", fmt::gmtime(time.time_since_epoch().count()));
}

std::string NameText(const X509_NAME* name) {
  const Memory sink(BIO_new(BIO_s_mem()));
  X509_NAME_print_ex(sink.get(), name, 0, XN_FLAG_RFC2253);
  std::string text(BIO_ctrl_pending(sink.get()), '\0');
  BIO_read(sink.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace arrayd::token
