#include "kernels/cuda/compiler/compiler.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "kernels/cuda/compiler/digest.h"
#include "kernels/cuda/compiler/embedded_headers.h"
#include "kernels/cuda/runtime/toolkit.h"
#include "proto/model/error.h"

namespace arrayd::kernels::cuda {
namespace {

using model::Error;
using model::ErrorKind;

constexpr int kOldestArchitecture = 75;

#define ARRAYD_NVRTC_FUNCTIONS(X) \
  X(CompileProgram)               \
  X(CreateProgram)                \
  X(DestroyProgram)               \
  X(GetCUBIN)                     \
  X(GetCUBINSize)                 \
  X(GetErrorString)               \
  X(GetNumSupportedArchs)         \
  X(GetPTX)                       \
  X(GetPTXSize)                   \
  X(GetProgramLog)                \
  X(GetProgramLogSize)            \
  X(GetSupportedArchs)            \
  X(Version)

std::filesystem::path FileOf(void* symbol) {
  Dl_info info{};
  return dladdr(symbol, &info) != 0 ? info.dli_fname : "";
}

std::vector<std::string> FlagsFor(std::pair<int, int> version, const std::string& target) {
  std::vector<std::string> flags = {
      "--gpu-architecture=" + target, "--std=c++20",
      // Results must be exact IEEE, however operations are fused.
      "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true",
      // Otherwise each compilation changes the whole process's stack limit, and changes it back.
      "--modify-stack-limit=false"};
  if (version >= std::pair(12, 4)) flags.emplace_back("--minimal");
  // NVRTC's own cache would repeat ours, in the home folder.
  if (version >= std::pair(12, 9)) flags.emplace_back("--no-cache");
  return flags;
}

}  // namespace

struct Compiler::Nvrtc {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared.
#define ARRAYD_NVRTC_MEMBER(name) decltype(&nvrtc##name) name = nullptr;
  ARRAYD_NVRTC_FUNCTIONS(ARRAYD_NVRTC_MEMBER)
#undef ARRAYD_NVRTC_MEMBER

  absl::Status Check(nvrtcResult result, std::string_view log = "") const {
    if (result == NVRTC_SUCCESS) return absl::OkStatus();
    return Error(result == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorKind::kMemory : ErrorKind::kInternal,
                 fmt::format("compiling a kernel failed with {} {}", GetErrorString(result), log));
  }

  template <class GetSize, class Get>
  absl::StatusOr<std::string> Fetch(nvrtcProgram program, GetSize get_size, Get get) const {
    size_t size = 0;
    ARRAYD_RETURN_IF_ERROR(Check(get_size(program, &size)));
    std::string bytes(size, '\0');
    ARRAYD_RETURN_IF_ERROR(Check(get(program, bytes.data())));
    return bytes;
  }

  absl::StatusOr<bool> Knows(int architecture) const {
    int count = 0;
    ARRAYD_RETURN_IF_ERROR(Check(GetNumSupportedArchs(&count)));
    std::vector<int> known(count);
    ARRAYD_RETURN_IF_ERROR(Check(GetSupportedArchs(known.data())));
    return std::ranges::find(known, architecture) != known.end();
  }
};

absl::StatusOr<Compiler> Compiler::Load(int driver_major, int architecture) {
  if (architecture < kOldestArchitecture) {
    return Error(ErrorKind::kDevice,
                 fmt::format("this GPU has compute capability {}.{}, and 7.5 (Turing) is the least",
                             architecture / 10, architecture % 10));
  }
  void* library = OpenToolkitLibrary("nvrtc", driver_major);
  if (library == nullptr) {
    return Error(
        ErrorKind::kDevice,
        fmt::format("libnvrtc.so.{0} is not on the library path, under $CUDA_HOME or under "
                    "/usr/local/cuda: install CUDA Toolkit {0}, which matches the driver, "
                    "or with pip the extra arrayd[{1}]",
                    driver_major, driver_major == 12 ? "cuda12" : "cuda"));
  }
  auto nvrtc = std::make_shared<Nvrtc>();
#define ARRAYD_LOAD_FUNCTION(name)                                                       \
  nvrtc->name = reinterpret_cast<decltype(&nvrtc##name)>(dlsym(library, "nvrtc" #name)); \
  if (nvrtc->name == nullptr) return Error(ErrorKind::kDevice, "NVRTC lacks nvrtc" #name);
  ARRAYD_NVRTC_FUNCTIONS(ARRAYD_LOAD_FUNCTION)
#undef ARRAYD_LOAD_FUNCTION

  int major = 0;
  int minor = 0;
  ARRAYD_RETURN_IF_ERROR(nvrtc->Check(nvrtc->Version(&major, &minor)));
  // NVRTC asks for this library by its bare name, which outside the library path works only if it
  // is loaded already.
  const std::filesystem::path file = FileOf(reinterpret_cast<void*>(nvrtc->Version));
  dlopen((file.parent_path() / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)).c_str(),
         RTLD_NOW | RTLD_LOCAL);

  Compiler compiler;
  compiler.target_ = {driver_major, architecture};
  ARRAYD_ASSIGN_OR_RETURN(compiler.makes_cubin_, nvrtc->Knows(architecture));
  const std::string target = compiler.makes_cubin_ ? fmt::format("sm_{}", architecture)
                                                   : fmt::format("compute_{}", kOldestArchitecture);
  compiler.nvrtc_ = std::move(nvrtc);
  compiler.flags_ = FlagsFor({major, minor}, target);
  compiler.description_ = fmt::format("NVRTC {}.{} for {}", major, minor, target);

  // The library's size tells apart updates, which report the same version.
  std::error_code unknown_size;
  std::string identity =
      fmt::format("{} {} {}", compiler.description_, std::filesystem::file_size(file, unknown_size),
                  absl::StrJoin(compiler.flags_, " "));
  for (const Header& header : EmbeddedHeaders()) identity.append(header.path).append(header.text);
  compiler.fingerprint_ = Digest(identity);
  return compiler;
}

absl::StatusOr<Compiled> Compiler::Compile(const std::string& source,
                                           const std::vector<std::string>& more_flags) const {
  std::vector<const char*> texts;
  std::vector<const char*> paths;
  for (const Header& header : EmbeddedHeaders()) {
    texts.push_back(header.text);
    paths.push_back(header.path);
  }
  std::vector<const char*> flags;
  for (const auto* list : {&flags_, &more_flags}) {
    for (const std::string& flag : *list) flags.push_back(flag.c_str());
  }

  const Nvrtc& nvrtc = *nvrtc_;
  nvrtcProgram program = nullptr;
  ARRAYD_RETURN_IF_ERROR(nvrtc.Check(nvrtc.CreateProgram(
      &program, source.c_str(), "kernel.cu", texts.size(), texts.data(), paths.data())));
  const absl::Cleanup destroy = [&] { nvrtc.DestroyProgram(&program); };
  const nvrtcResult result = nvrtc.CompileProgram(program, flags.size(), flags.data());

  Compiled compiled;
  ARRAYD_ASSIGN_OR_RETURN(compiled.log,
                          nvrtc.Fetch(program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog));
  if (compiled.log.ends_with('\0')) compiled.log.pop_back();
  ARRAYD_RETURN_IF_ERROR(nvrtc.Check(result, compiled.log));
  ARRAYD_ASSIGN_OR_RETURN(compiled.image,
                          makes_cubin_ ? nvrtc.Fetch(program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN)
                                       : nvrtc.Fetch(program, nvrtc.GetPTXSize, nvrtc.GetPTX));
  return compiled;
}

}  // namespace arrayd::kernels::cuda
