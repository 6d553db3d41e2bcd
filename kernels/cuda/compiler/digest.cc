#include "kernels/cuda/compiler/digest.h"

#include <openssl/sha.h>

#include <array>

#include "absl/strings/escaping.h"

namespace arrayd::kernels::cuda {

std::string Digest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), sum.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(sum.data()), sum.size()});
}

}  // namespace arrayd::kernels::cuda
