#include "kernels/cuda/compiler/kernel_library.h"

#include <chrono>
#include <utility>

#include "kernels/cuda/program/source.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {

KernelLibrary::KernelLibrary(const Context& context, Compiler compiler, const Options& options)
    : context_(context),
      compiler_(std::move(compiler)),
      on_disk_(options.cache_directory, options.cache_directory_bytes),
      in_memory_(options.cached_kernels) {}

KernelCache::Result KernelLibrary::Get(const Program& program, const Variant& variant,
                                       Compiling& counts) {
  return Find(
      KernelKey(program, variant), [&] { return GenerateSource(program, variant); }, counts);
}

KernelCache::Result KernelLibrary::Get(const std::string& source, Compiling& counts) {
  return Find(source, [&] { return source; }, counts);
}

KernelCache::Result KernelLibrary::Find(const std::string& key,
                                        absl::FunctionRef<std::string()> source,
                                        Compiling& counts) {
  bool missed = false;
  KernelCache::Result kernel = in_memory_.Get(key, [&]() -> KernelCache::Result {
    missed = true;
    ARRAYD_ASSIGN_OR_RETURN(const std::string image, ImageOf(source(), counts));
    return Load(image);
  });
  if (!missed && kernel.ok()) ++counts.memory_hits;
  return kernel;
}

absl::StatusOr<std::string> KernelLibrary::ImageOf(const std::string& source, Compiling& counts) {
  const std::string key = compiler_.fingerprint() + source;
  if (std::optional<std::string> image = on_disk_.Find(key)) {
    ++counts.disk_hits;
    return *std::move(image);
  }
  const auto began = std::chrono::steady_clock::now();
  ARRAYD_ASSIGN_OR_RETURN(Compiled compiled, compiler_.Compile(source));
  ++counts.compiles;
  counts.nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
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
