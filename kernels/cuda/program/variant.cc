#include "kernels/cuda/program/variant.h"

#include <type_traits>

#include "kernels/cuda/program/signature.h"

namespace arrayd::kernels::cuda {

std::string KernelKey(const Program& program, const Variant& variant) {
  static_assert(std::has_unique_object_representations_v<Variant>);
  std::string key(reinterpret_cast<const char*>(&variant), sizeof(variant));
  if (!variant.merges) return key + CacheKey(program);
  key.push_back(static_cast<char>(*program.fold));
  key.push_back(static_cast<char>(FoldedType(program)));
  return key;
}

}  // namespace arrayd::kernels::cuda
