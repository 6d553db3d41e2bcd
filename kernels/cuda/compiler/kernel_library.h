#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "kernels/cuda/compiler/compiler.h"
#include "kernels/cuda/compiler/compiling_turns.h"
#include "kernels/cuda/compiler/disk_cache.h"
#include "kernels/cuda/compiler/kernel_cache.h"
#include "kernels/cuda/cuda_device.h"
#include "kernels/cuda/program/variant.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/cuda/user_kernels/frame.h"
#include "kernels/share.h"
#include "kernels/work/user_kernel.h"

namespace arrayd::kernels::cuda {

using Kernels = absl::InlinedVector<std::shared_ptr<const Kernel>, 3>;

// Finds kernels in memory, or else on disk, or else compiles them. Thread-safe.
class KernelLibrary {
 public:
  KernelLibrary(const Context& context, Compiler compiler, const Options& options);

  // One for each variant, in order. Those that are not in memory are made side by side.
  absl::StatusOr<Kernels> GetAll(const Program& program, std::span<const Variant> variants,
                                 Compiling& counts);

  // For sources that are short enough to be their own keys.
  absl::StatusOr<Kernels> GetAll(std::span<const std::string> sources, Compiling& counts);

  // The one kernel of a user's function. A share makes one at a time, within CompilingLimits.
  absl::StatusOr<Kernels> GetAll(const UserKernel& call, const Frame& frame, Compiling& counts,
                                 absl::FunctionRef<bool()> is_cancelled);

 private:
  using TextAt = absl::FunctionRef<std::string(size_t)>;
  using Compile = absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)>;

  absl::StatusOr<Kernels> FindAll(size_t count, TextAt key_at, TextAt source_at, Compiling& counts);
  KernelCache::Result Make(const std::string& key, const std::string& source, Compiling& counts);
  KernelCache::Result Build(const std::string& source, Compiling& counts, Compile compile);
  absl::StatusOr<std::string> ImageOf(const std::string& source, Compiling& counts,
                                      Compile compile);
  KernelCache::Result Load(const std::string& image, const std::string& name) const;

  const Context& context_;
  const Compiler compiler_;
  const CompilingLimits limits_;
  DiskCache on_disk_;
  KernelCache in_memory_;
  KernelCache users_in_memory_;
  CompilingTurns turns_;
};

}  // namespace arrayd::kernels::cuda
