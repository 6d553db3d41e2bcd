#include "kernels/cuda/runtime/context.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "proto/model/error.h"
#include "proto/model/gpu_uuid.h"

namespace arrayd::kernels::cuda {
namespace {

using model::Error;
using model::ErrorKind;

// After one of these, only a new process can use the GPU. They are numbers because older toolkits
// have no names for some. The driver leaves open whether a context survives 214, 220 and 999 (bad
// memory, a bad link, an unknown error), but its results could not be trusted.
bool IsSticky(CUresult result) {
  constexpr std::array kSticky = {214, 220, 226, 700, 702, 709, 710, 714, 715,
                                  716, 717, 718, 719, 721, 810, 911, 999};
  return std::ranges::find(kSticky, static_cast<int>(result)) != kSticky.end();
}

constexpr std::string_view kDoing = "opening the device";

uint64_t NextSerial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Context::Context(const Driver& driver, int ordinal)
    : driver_(driver), ordinal_(ordinal), serial_(NextSerial()) {}

CUresult Context::Enter() const {
  thread_local uint64_t entered = 0;
  if (context_ == nullptr || entered == serial_) return CUDA_SUCCESS;
  const CUresult result = driver_.CtxSetCurrent(context_);
  entered = result == CUDA_SUCCESS ? serial_ : 0;
  return result;
}

absl::StatusOr<std::unique_ptr<Context>> Context::Open(int ordinal) {
  ARRAYD_ASSIGN_OR_RETURN(const Driver driver, LoadDriver());
  std::unique_ptr<Context> context(new Context(driver, ordinal));
  ARRAYD_RETURN_IF_ERROR(context->Start());
  return context;
}

absl::StatusOr<std::vector<Gpu>> Context::ListGpus() {
  ARRAYD_ASSIGN_OR_RETURN(const Driver driver, LoadDriver());
  int count = 0;
  ARRAYD_RETURN_IF_ERROR(Context(driver, 0).Call("counting GPUs", &Driver::DeviceGetCount, &count));
  std::vector<Gpu> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    Context unstarted(driver, ordinal);
    ARRAYD_RETURN_IF_ERROR(unstarted.Inspect());
    gpus.push_back(unstarted.gpu());
  }
  return gpus;
}

absl::Status Context::Inspect() {
  int count = 0;
  ARRAYD_RETURN_IF_ERROR(Call(kDoing, &Driver::DeviceGetCount, &count));
  if (ordinal_ < 0 || ordinal_ >= count) {
    return Error(ErrorKind::kDevice,
                 fmt::format("there is no cuda:{}: the driver sees {} GPU(s), numbered from 0",
                             ordinal_, count));
  }
  ARRAYD_RETURN_IF_ERROR(Call(kDoing, &Driver::DeviceGet, &device_, ordinal_));

  std::array<char, 256> name{};
  ARRAYD_RETURN_IF_ERROR(
      Call(kDoing, &Driver::DeviceGetName, name.data(), name.size() - 1, device_));
  const auto read = [&](CUdevice_attribute attribute, int& value) {
    return Call(kDoing, &Driver::DeviceGetAttribute, &value, attribute, device_);
  };
  int major = 0;
  int minor = 0;
  ARRAYD_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major));
  ARRAYD_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, minor));
  ARRAYD_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu_.multiprocessors));
  ARRAYD_RETURN_IF_ERROR(Call(kDoing, &Driver::DeviceTotalMem, &gpu_.memory_bytes, device_));
  int maps = 0;
  int exports = 0;
  ARRAYD_RETURN_IF_ERROR(read(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, maps));
  ARRAYD_RETURN_IF_ERROR(
      read(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, exports));
  CUuuid uuid{};
  ARRAYD_RETURN_IF_ERROR(Call(kDoing, &Driver::DeviceGetUuid, &uuid, device_));
  gpu_.ordinal = ordinal_;
  gpu_.name = name.data();
  gpu_.uuid = model::SpellGpuUuid(std::as_bytes(std::span(uuid.bytes)));
  gpu_.architecture = 10 * major + minor;
  gpu_.exports_memory = maps != 0 && exports != 0;
  return absl::OkStatus();
}

absl::Status Context::Start() {
  ARRAYD_RETURN_IF_ERROR(Inspect());
  CUcontext context = nullptr;
  ARRAYD_RETURN_IF_ERROR(Call(kDoing, &Driver::DevicePrimaryCtxRetain, &context, device_));
  context_ = context;
  return absl::OkStatus();
}

Context::~Context() {
  if (context_ != nullptr) Release(&Driver::DevicePrimaryCtxRelease, device_);
}

bool Context::HasEnded(CUevent event) const {
  if (faulted_.load(std::memory_order_acquire)) return true;
  const CUresult result = Invoke(&Driver::EventQuery, event);
  if (result == CUDA_ERROR_NOT_READY) return false;
  LogIfNew(result);
  return true;
}

absl::Status Context::Check(std::string_view doing, CUresult result) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    return Error(ErrorKind::kMemory,
                 fmt::format("cuda:{} ran out of memory while {}", ordinal_, doing));
  }
  if (!IsSticky(result)) {
    return Error(
        context_ == nullptr ? ErrorKind::kDevice : ErrorKind::kInternal,
        fmt::format("cuda:{} failed while {}: {}", ordinal_, doing, driver_.Describe(result)));
  }
  std::call_once(fault_once_, [&] {
    // The cause is earlier work, not the call that reports it.
    fault_ = Error(ErrorKind::kDevice,
                   fmt::format("cuda:{} has failed, and is unusable until the process restarts: {}",
                               ordinal_, driver_.Describe(result)));
    faulted_.store(true, std::memory_order_release);
  });
  return fault_;
}

void Context::LogIfNew(CUresult result) const {
  if (result == CUDA_SUCCESS || faulted_.load(std::memory_order_acquire)) return;
  spdlog::error("{}", std::string(Check("checking or releasing a resource", result).message()));
}

absl::Status CheckAllocation(const Context& context, int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(context.Health());
  // The driver may call an absurd size invalid.
  if (static_cast<size_t>(bytes) > context.gpu().memory_bytes) {
    return Error(ErrorKind::kMemory, fmt::format("cannot allocate {} bytes on a GPU that has {}",
                                                 bytes, context.gpu().memory_bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<DeviceMemory> AllocateOnDevice(const Context& context, int64_t bytes) {
  ARRAYD_RETURN_IF_ERROR(CheckAllocation(context, bytes));
  CUdeviceptr address = 0;
  ARRAYD_RETURN_IF_ERROR(context.Call(fmt::format("allocating {} bytes", bytes), &Driver::MemAlloc,
                                      &address, static_cast<size_t>(bytes)));
  return DeviceMemory(std::bit_cast<std::byte*>(address), {&context});
}

absl::StatusOr<OwnedStream> CreateStream(const Context& context) {
  CUstream stream = nullptr;
  ARRAYD_RETURN_IF_ERROR(
      context.Call("creating a stream", &Driver::StreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  return OwnedStream(stream, {&context});
}

}  // namespace arrayd::kernels::cuda
