#include "kernels/cuda/compiler/kernel_library.h"

#include <fmt/core.h>

#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "kernels/cuda/compiler/compiler_process.h"
#include "kernels/cuda/program/source.h"
#include "kernels/cuda/skeleton/parameters.h"
#include "kernels/cuda/user_kernels/function_source.h"
#include "kernels/meter.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

// After the skeleton that a source includes last, so that profilers and traces tell kernels apart.
std::string NameFor(std::string_view source) {
  const size_t end = source.rfind(".cuh\"");
  if (end == std::string_view::npos) return "arrayd_kernel";
  const size_t start = source.find_last_of("/\"", end) + 1;
  return fmt::format("arrayd_{}", source.substr(start, end - start));
}

}  // namespace

KernelLibrary::KernelLibrary(const Context& context, Compiler compiler, const Options& options)
    : context_(context),
      compiler_(std::move(compiler)),
      limits_(options.compiling),
      on_disk_(options.cache_directory, options.cache_directory_bytes),
      in_memory_(options.cached_kernels),
      users_in_memory_(options.cached_user_kernels) {}

absl::StatusOr<Kernels> KernelLibrary::GetAll(const Program& program,
                                              std::span<const Variant> variants,
                                              Compiling& counts) {
  return FindAll(
      variants.size(), [&](size_t i) { return KernelKey(program, variants[i]); },
      [&](size_t i) { return GenerateSource(program, variants[i]); }, counts);
}

absl::StatusOr<Kernels> KernelLibrary::GetAll(std::span<const std::string> sources,
                                              Compiling& counts) {
  const auto source_at = [&](size_t i) { return sources[i]; };
  return FindAll(sources.size(), source_at, source_at, counts);
}

absl::StatusOr<Kernels> KernelLibrary::GetAll(const UserKernel& call, const Frame& frame,
                                              Compiling& counts,
                                              absl::FunctionRef<bool()> is_cancelled) {
  const Indexing indexing = IndexingFor(call);
  const std::string key = call.function->key() + static_cast<char>(indexing);
  std::shared_ptr<const Kernel> kernel;
  const auto find = [&] {
    kernel = users_in_memory_.Find(key);
    if (kernel != nullptr) ++counts.memory_hits;
    return kernel != nullptr;
  };
  const auto compile = [&](const std::string& source) {
    return CompileInAProcess(compiler_, source, limits_, is_cancelled);
  };
  const auto make = [&]() -> absl::Status {
    if (find()) return absl::OkStatus();
    // Outside the cache, or another share could wait for this one, and be cancelled with it.
    ARRAYD_ASSIGN_OR_RETURN(kernel,
                            Build(SourceOf(*call.function, frame, indexing), counts, compile));
    return users_in_memory_.Get(key, [&] { return kernel; }).status();
  };
  if (!find()) {
    const Meter::Lap lap(&Meter::compiling);
    ARRAYD_RETURN_IF_ERROR(turns_.InTurn(counts, is_cancelled, make));
  }
  if (kernel->local_bytes <= limits_.local_bytes) return Kernels{kernel};
  return model::Error(
      model::ErrorKind::kValue,
      fmt::format("the kernel needs {} bytes of stack for each thread of the GPU, and the limit is "
                  "{}: split it into smaller kernels",
                  kernel->local_bytes, limits_.local_bytes));
}

absl::StatusOr<Kernels> KernelLibrary::FindAll(size_t count, TextAt key_at, TextAt source_at,
                                               Compiling& counts) {
  Kernels kernels(count);
  std::vector<std::pair<size_t, std::future<KernelCache::Result>>> misses;
  for (size_t i = 0; i < count; ++i) {
    kernels[i] = in_memory_.Find(key_at(i));
    if (kernels[i] != nullptr) {
      ++counts.memory_hits;
      continue;
    }
    // This thread makes the first, and any for which no other can be started.
    const std::launch policy =
        misses.empty() ? std::launch::deferred : std::launch::async | std::launch::deferred;
    misses.emplace_back(
        i, std::async(policy, [&, i] { return Make(key_at(i), source_at(i), counts); }));
  }
  if (misses.empty()) return kernels;
  const Meter::Lap lap(&Meter::compiling);
  for (auto& [i, made] : misses) {
    ARRAYD_ASSIGN_OR_RETURN(kernels[i], made.get());
  }
  return kernels;
}

KernelCache::Result KernelLibrary::Make(const std::string& key, const std::string& source,
                                        Compiling& counts) {
  bool missed = false;
  KernelCache::Result kernel = in_memory_.Get(key, [&]() -> KernelCache::Result {
    missed = true;
    return Build(source, counts, [&](const std::string& named) -> absl::StatusOr<std::string> {
      ARRAYD_ASSIGN_OR_RETURN(Compiled compiled, compiler_.Compile(named));
      return std::move(compiled.image);
    });
  });
  if (!missed && kernel.ok()) ++counts.memory_hits;
  return kernel;
}

KernelCache::Result KernelLibrary::Build(const std::string& source, Compiling& counts,
                                         Compile compile) {
  const std::string name = NameFor(source);
  const std::string named = fmt::format("#define {} {}\n{}", kKernelName, name, source);
  ARRAYD_ASSIGN_OR_RETURN(const std::string image, ImageOf(named, counts, compile));
  return Load(image, name);
}

absl::StatusOr<std::string> KernelLibrary::ImageOf(const std::string& source, Compiling& counts,
                                                   Compile compile) {
  const std::string key = compiler_.fingerprint() + source;
  if (std::optional<std::string> image = on_disk_.Find(key)) {
    ++counts.disk_hits;
    return *std::move(image);
  }
  const auto began = std::chrono::steady_clock::now();
  absl::StatusOr<std::string> image = compile(source);
  counts.nanoseconds += std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
  if (!image.ok()) return image;
  ++counts.compiles;
  on_disk_.Store(key, *image);
  return image;
}

KernelCache::Result KernelLibrary::Load(const std::string& image, const std::string& name) const {
  const std::string doing = "loading a kernel made by " + compiler_.description();
  CUmodule module = nullptr;
  ARRAYD_RETURN_IF_ERROR(context_.Call(doing, &Driver::ModuleLoadData, &module, image.data()));
  Kernel kernel{OwnedModule(module, {&context_})};
  ARRAYD_RETURN_IF_ERROR(
      context_.Call(doing, &Driver::ModuleGetFunction, &kernel.function, module, name.c_str()));
  ARRAYD_RETURN_IF_ERROR(context_.Call(doing, &Driver::OccupancyMaxActiveBlocksPerMultiprocessor,
                                       &kernel.resident_blocks, kernel.function, kBlockThreads,
                                       /*dynamicSMemSize=*/size_t{0}));
  ARRAYD_RETURN_IF_ERROR(context_.Call(doing, &Driver::FuncGetAttribute, &kernel.local_bytes,
                                       CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel.function));
  return std::make_shared<const Kernel>(std::move(kernel));
}

}  // namespace arrayd::kernels::cuda
