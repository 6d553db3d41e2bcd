#include "client/src/exchange/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "client/src/transport/errors.h"
#include "client/src/transport/fork.h"
#include "proto/model/gpu_uuid.h"

namespace arrayd::client::cuda {
namespace {

using model::ErrorKind;

constexpr Result kOutOfMemory = 2;

struct Library {
  Driver driver;
  std::vector<std::string> uuids;  // By ordinal.

  std::mutex mutex;
  // Never released, because the last release would destroy what other libraries keep there.
  std::vector<void*> contexts;
};

absl::Status Unsupported(const std::string& cause) {
  return model::Error(ErrorKind::kUnsupported, cause);
}

std::string NameOf(const Driver& driver, Result result) {
  const char* name = nullptr;
  driver.cuGetErrorName(result, &name);
  return name != nullptr ? name : fmt::format("CUDA error {}", result);
}

absl::Status Load(Library& library) {
  void* handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return Unsupported(fmt::format("this process cannot load the CUDA driver: {}", dlerror()));
  }
  Driver& driver = library.driver;
#define ARRAYD_LOAD(name, ...)                                                 \
  driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(handle, #name)); \
  if (driver.name == nullptr) return Unsupported("this process's CUDA driver lacks " #name);
  ARRAYD_CLIENT_CUDA_FUNCTIONS(ARRAYD_LOAD)
#undef ARRAYD_LOAD

  int count = 0;
  Result result = driver.cuInit(0);
  if (result == 0) result = driver.cuDeviceGetCount(&count);
  for (int ordinal = 0; ordinal < count && result == 0; ++ordinal) {
    int device = 0;
    Uuid uuid{};
    result = driver.cuDeviceGet(&device, ordinal);
    if (result == 0) result = driver.cuDeviceGetUuid_v2(&uuid, device);
    library.uuids.push_back(model::SpellGpuUuid(std::as_bytes(std::span(uuid.bytes))));
  }
  if (result != 0) return Unsupported("this process sees no GPU: " + NameOf(driver, result));
  library.contexts.resize(count);
  return absl::OkStatus();
}

absl::StatusOr<Library*> TheLibrary() {
  static const uint64_t forks_at_first_use = Forks();
  if (Forks() != forks_at_first_use)
    return Unsupported("a process that was forked after its parent had used CUDA cannot use it");
  // Never destroyed, because arrays may outlive static objects.
  static Library* const library = new Library;
  static const absl::Status* const loaded = new absl::Status(Load(*library));
  if (!loaded->ok()) return *loaded;
  return library;
}

void* PrimaryContext(std::string_view caller, int ordinal) {
  Check(caller, UuidOf(ordinal).status());
  Library& library = *Check(caller, TheLibrary());
  const std::lock_guard lock(library.mutex);
  if (library.contexts[ordinal] == nullptr) {
    int device = 0;
    void* context = nullptr;
    Require(caller, "cuDeviceGet", library.driver.cuDeviceGet(&device, ordinal));
    Require(caller, "cuDevicePrimaryCtxRetain",
            library.driver.cuDevicePrimaryCtxRetain(&context, device));
    library.contexts[ordinal] = context;
  }
  return library.contexts[ordinal];
}

}  // namespace

absl::StatusOr<int> FindGpu(std::string_view uuid) {
  const absl::StatusOr<Library*> library = TheLibrary();
  if (!library.ok()) return library.status();
  const std::vector<std::string>& uuids = (*library)->uuids;
  const auto found = std::ranges::find(uuids, uuid);
  if (found == uuids.end()) return Unsupported(fmt::format("this process does not see {}", uuid));
  return static_cast<int>(found - uuids.begin());
}

absl::StatusOr<std::string> UuidOf(int ordinal) {
  const absl::StatusOr<Library*> library = TheLibrary();
  if (!library.ok()) return library.status();
  if (ordinal < 0 || ordinal >= std::ssize((*library)->uuids)) {
    return Unsupported(fmt::format("this process has no CUDA device {}", ordinal));
  }
  return (*library)->uuids[ordinal];
}

const Driver& DriverFor(std::string_view caller) { return Check(caller, TheLibrary())->driver; }

void Require(std::string_view caller, std::string_view function, Result result) {
  if (result == 0) return;
  Throw(caller, result == kOutOfMemory ? ErrorKind::kMemory : ErrorKind::kDevice,
        fmt::format("{} failed in this process: {}", function, NameOf(DriverFor(caller), result)));
}

Context::Context(std::string_view caller, int ordinal) : driver_(&DriverFor(caller)) {
  Require(caller, "cuCtxPushCurrent",
          driver_->cuCtxPushCurrent_v2(PrimaryContext(caller, ordinal)));
}

Context::~Context() {
  void* popped = nullptr;
  driver_->cuCtxPopCurrent_v2(&popped);
}

}  // namespace arrayd::client::cuda
