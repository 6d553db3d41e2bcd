#include "kernels/cuda/kernel_library.h"

#include <utility>

#include "kernels/cuda/source.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {

KernelLibrary::KernelLibrary(const Context& context, Compiler compiler, const Options& options)
    : context_(context),
      compiler_(std::move(compiler)),
      on_disk_(options.cache_directory, options.cache_directory_bytes),
      in_memory_(options.cached_kernels) {}

KernelCache::Result KernelLibrary::Get(const Program& program, const Variant& variant) {
  return in_memory_.Get(KernelKey(program, variant), [&]() -> KernelCache::Result {
    ARRAYD_ASSIGN_OR_RETURN(const std::string image, ImageOf(GenerateSource(program, variant)));
    return Load(image);
  });
}

KernelCache::Result KernelLibrary::Get(const std::string& source) {
  return in_memory_.Get(source, [&]() -> KernelCache::Result {
    ARRAYD_ASSIGN_OR_RETURN(const std::string image, ImageOf(source));
    return Load(image);
  });
}

absl::StatusOr<std::string> KernelLibrary::ImageOf(const std::string& source) {
  const std::string key = compiler_.fingerprint() + source;
  if (std::optional<std::string> image = on_disk_.Find(key)) return *std::move(image);
  ARRAYD_ASSIGN_OR_RETURN(Compiled compiled, compiler_.Compile(source));
  on_disk_.Store(key, compiled.image);
  return std::move(compiled.image);
}

KernelCache::Result KernelLibrary::Load(const std::string& image) const {
  const std::string doing = "loading a kernel made by " + compiler_.description();
  CUmodule module = nullptr;
  ARRAYD_RETURN_IF_ERROR(context_.Call(doing, &Driver::ModuleLoadData, &module, image.data()));
  Kernel kernel{OwnedModule(module, {&context_})};
  ARRAYD_RETURN_IF_ERROR(
      context_.Call(doing, &Driver::ModuleGetFunction, &kernel.function, module, kKernelName));
  return std::make_shared<const Kernel>(std::move(kernel));
}

}  // namespace arrayd::kernels::cuda
