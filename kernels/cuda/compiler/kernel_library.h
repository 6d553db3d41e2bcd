#pragma once

#include <string>

#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/compiler/disk_cache.h"
#include "kernels/cuda/compiler/kernel_cache.h"
#include "kernels/cuda/cuda_device.h"
#include "kernels/cuda/program/variant.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/share.h"

namespace arrayd::kernels::cuda {

// Finds a kernel in memory, or else on disk, or else compiles it. Thread-safe.
class KernelLibrary {
 public:
  KernelLibrary(const Context& context, Compiler compiler, const Options& options);

  KernelCache::Result Get(const Program& program, const Variant& variant, Compiling& counts);

  // For a source that is short enough to be its own key.
  KernelCache::Result Get(const std::string& source, Compiling& counts);

 private:
  KernelCache::Result Find(const std::string& key, absl::FunctionRef<std::string()> source,
                           Compiling& counts);
  absl::StatusOr<std::string> ImageOf(const std::string& source, Compiling& counts);
  KernelCache::Result Load(const std::string& image) const;

  const Context& context_;
  const Compiler compiler_;
  DiskCache on_disk_;
  KernelCache in_memory_;
};

}  // namespace arrayd::kernels::cuda
