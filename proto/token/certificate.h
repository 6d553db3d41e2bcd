#pragma once

#include <openssl/types.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

// What certificates say.
namespace arrayd::token {

struct Free {
  void operator()(BIO* source) const;
  void operator()(X509* certificate) const;
  void operator()(EVP_PKEY* key) const;
};
using Certificate = std::unique_ptr<X509, Free>;
using Key = std::unique_ptr<EVP_PKEY, Free>;

// These take PEM text. The first stops at a certificate that is damaged, and says so if asked.
std::vector<Certificate> ParseCertificates(const std::string& text, bool* damaged = nullptr);
// Null if there is no key, or it has a password.
Key ParseKey(const std::string& text);

struct Validity {
  // In seconds, since a certificate may end in the year 9999.
  static std::chrono::sys_seconds Now() {
    return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  }

  std::chrono::sys_seconds start;
  std::chrono::sys_seconds end;
};

Validity ValidityOf(const X509* certificate);

// When a certificate ends.
struct Expiry {
  // Time enough to renew one by hand.
  static constexpr std::chrono::days kNotice{14};

  bool is_past() const { return end < Validity::Now(); }
  bool is_near() const { return end < Validity::Now() + kNotice; }
  // Such as `"CN=gpu" expires on 2030-01-31 12:00 UTC`.
  std::string ToText() const;

  std::string subject;
  std::chrono::sys_seconds end = std::chrono::sys_seconds::max();
};

// Of the certificates in PEM text, the one that ends first.
Expiry FirstExpiry(const std::string& text);

// Such as "2030-01-31 12:00 UTC".
std::string DateText(std::chrono::sys_seconds time);
// By RFC 2253.
std::string NameText(const X509_NAME* name);

}  // namespace arrayd::token
