#pragma once

#include <openssl/evp.h>

#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"

namespace arrayd::store {

class Sha256 {
 public:
  static constexpr size_t kDigits = 64;

  static std::string Of(std::string_view bytes) {
    Sha256 sum;
    sum.Add(bytes);
    return sum.Finish();
  }

  Sha256() {
    if (!context_ || EVP_DigestInit(context_.get(), EVP_sha256()) != 1) throw std::bad_alloc();
  }

  void Add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  // As sha256sum prints it.
  std::string Finish() {
    std::string digest(kDigits / 2, '\0');
    EVP_DigestFinal(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return absl::BytesToHexString(digest);
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace arrayd::store
