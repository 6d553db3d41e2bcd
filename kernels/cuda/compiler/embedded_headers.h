#pragma once

#include <span>

namespace arrayd::kernels::cuda {

struct Header {
  const char* path;  // From the root of the repository.
  const char* text;
};

// proto/scalar and kernels/cuda/skeleton, which are all that generated source may include.
std::span<const Header> EmbeddedHeaders();

}  // namespace arrayd::kernels::cuda
