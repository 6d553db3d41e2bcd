#pragma once

#include <string>
#include <string_view>

namespace arrayd::kernels::cuda {

inline constexpr size_t kDigestLength = 64;

// SHA-256 in hexadecimal. Clients shape the source of kernels, so with a weaker hash one of them
// could plant a kernel under the name of another's.
std::string Digest(std::string_view bytes);

}  // namespace arrayd::kernels::cuda
