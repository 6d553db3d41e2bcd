#include "tests/gpusim/driver/driver.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <string_view>

#include "tests/gpusim/counters.h"

namespace arrayd::gpusim {
namespace {

std::mutex initialization_mutex;
// Not destroyed at exit, when its threads may still be running.
std::atomic<Driver*> instance = nullptr;

// "cuMemFree" from "CUresult cuMemFree_v2(CUdeviceptr)".
std::string_view CallName(std::string_view signature) {
  signature.remove_prefix(signature.find("cu"));
  return signature.substr(0, signature.find_first_of("_("));
}

constexpr uint64_t kPageBytes = 2 << 20;

uint64_t RoundUp(uint64_t bytes, uint64_t unit) { return (bytes + unit - 1) / unit * unit; }

// What an allocation takes of the pages that are shared, or 0 if it has its own.
uint64_t SmallBytes(uint64_t size) { return size <= kPageBytes / 2 ? RoundUp(size, 512) : 0; }

// The pages that an allocation adds to those of `small_bytes` other bytes.
uint64_t PagedBytes(uint64_t size, uint64_t small_bytes) {
  if (SmallBytes(size) == 0) return std::max(size, RoundUp(size, kPageBytes));
  return RoundUp(small_bytes + SmallBytes(size), kPageBytes) - RoundUp(small_bytes, kPageBytes);
}

CUresult Initialize(unsigned flags) {
  const std::lock_guard lock(initialization_mutex);
  try {
    Require(flags == 0, "the flags of cuInit must be 0");
    if (instance != nullptr) return CUDA_SUCCESS;
    const Settings settings = Settings::FromEnvironment();
    if (settings.devices == 0) return CUDA_ERROR_NO_DEVICE;
    RestartCounters(settings.counters_path);
    ExplainHostAccessesToDeviceMemory();
    instance = new Driver(settings);
    return CUDA_SUCCESS;
  } catch (const Fault& fault) {
    Report(fault);
    return fault.code;
  }
}

void Reset() {
  const std::lock_guard lock(initialization_mutex);
  const std::unique_ptr<Driver> driver(instance.exchange(nullptr));
  if (driver) driver->scheduler.Stop();
  ContextStack::OfThisThread().size = 0;
  RestartCounters(nullptr);
  ForgetLastFault();
}

}  // namespace

void* NewHandle() {
  // Clear of null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD.
  static std::atomic<uintptr_t> next = 0x1000;
  return reinterpret_cast<void*>(next += 16);  // NOLINT(performance-no-int-to-ptr)
}

ContextStack& ContextStack::OfThisThread() {
  thread_local ContextStack stack;
  return stack;
}

void Require(bool holds, const char* complaint) {
  if (!holds) throw Fault{CUDA_ERROR_INVALID_VALUE, complaint};
}

int DriverVersion() {
  if (const Driver* driver = instance) return driver->settings.driver_version;
  try {
    return Settings::FromEnvironment().driver_version;
  } catch (const Fault& fault) {
    Report(fault);
    return 0;
  }
}

CUresult RunCall(void (*run)(Driver&, const void*), const void* body, const char* signature) {
  const std::string_view name = CallName(signature);
  Driver* driver = instance;
  CUresult result = CUDA_SUCCESS;
  try {
    if (driver == nullptr) Fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    if (const int failure = driver->calls.Begin(name)) throw Fault{static_cast<CUresult>(failure)};
    if (Scheduler::InHostFunction()) {
      Fail(CUDA_ERROR_NOT_PERMITTED, "a host function must not call the driver");
    }
    const std::lock_guard lock(driver->mutex);
    run(*driver, body);
  } catch (const Fault& fault) {
    if (!fault.message.empty()) Report({fault.code, std::string(name) + ": " + fault.message});
    result = fault.code;
  }
  if (driver != nullptr) driver->calls.End(name);
  return result;
}

Driver::Driver(const Settings& settings)
    : settings(settings),
      calls(settings),
      memory(settings.records),
      scheduler(mutex, settings.devices, settings.seed) {
  for (int ordinal = 0; ordinal < settings.devices; ++ordinal) {
    Device& device = devices.emplace_back();
    device.ordinal = ordinal;
    device.context = static_cast<CUcontext>(NewHandle());
    device.default_stream = std::make_shared<Stream>();
    device.default_stream->device = ordinal;
    device.default_pool = device.current_pool = pools.Add(std::make_shared<Pool>());
    pools.Get(device.default_pool)->device = ordinal;
  }
}

Device& Driver::DeviceAt(CUdevice ordinal) {
  if (ordinal < 0 || ordinal >= settings.devices) {
    Fail(CUDA_ERROR_INVALID_DEVICE, "there is no device %d", ordinal);
  }
  return devices[ordinal];
}

Device& Driver::DeviceOf(CUcontext context) {
  for (Device& device : devices) {
    if (device.context != context) continue;
    if (device.retains == 0) Fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released");
    return device;
  }
  Fail(CUDA_ERROR_INVALID_CONTEXT, "%p is not a context", static_cast<void*>(context));
}

Device& Driver::Current() {
  CUcontext context = ContextStack::OfThisThread().top();
  if (context == nullptr) Fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  Device& device = DeviceOf(context);
  CheckHealth(device.ordinal);
  return device;
}

void Driver::CheckHealth(int device) const {
  // It was reported when it happened.
  if (const CUresult error = scheduler.sticky_error(device); error != CUDA_SUCCESS) {
    throw Fault{error};
  }
}

std::shared_ptr<Stream> Driver::StreamOf(CUstream handle) {
  Device& current = Current();
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return current.default_stream;
  if (handle == CU_STREAM_PER_THREAD) {
    std::shared_ptr<Stream>& own = current.per_thread_streams[std::this_thread::get_id()];
    if (!own) own = std::make_shared<Stream>(Stream{current.ordinal});
    return own;
  }
  std::shared_ptr<Stream> stream = streams.Get(handle);
  CheckHealth(stream->device);
  return stream;
}

Mark Driver::Enqueue(const std::shared_ptr<Stream>& stream, Operation operation) {
  if ((stream->flags & CU_STREAM_NON_BLOCKING) == 0) {
    const std::shared_ptr<Stream>& default_stream = devices[stream->device].default_stream;
    for (Mark& other : scheduler.Pending(stream->device)) {
      if ((other.stream->flags & CU_STREAM_NON_BLOCKING) == 0 &&
          (stream == default_stream) != (other.stream == default_stream)) {
        operation.after.push_back(std::move(other));
      }
    }
  }
  return scheduler.Enqueue(stream, std::move(operation));
}

void Driver::Synchronize(int device, const std::vector<Mark>& marks) {
  CallWatcher::CountHostWait();
  for (const Mark& mark : marks) scheduler.Wait(mark);
  for (const auto& [handle, pool] : pools.all()) {
    if (pool->device == device) Trim(*pool, pool->release_threshold);
  }
  CheckHealth(device);
}

bool Driver::Query(const Mark& mark) {
  // So that the number of polls does not depend on how threads are scheduled.
  if (settings.records) scheduler.Advance(mark);
  return scheduler.Poll(mark);
}

void Driver::AskForMemory(const Device& device, uint64_t growth) {
  Count(&GpusimCounters::allocations);
  if (++allocations_asked == settings.fail_alloc || growth > settings.memory - device.held) {
    throw Fault{CUDA_ERROR_OUT_OF_MEMORY};
  }
}

void Driver::Hold(Device& device, uint64_t size) {
  const uint64_t growth = settings.has_pages ? PagedBytes(size, device.small_bytes) : size;
  AskForMemory(device, growth);
  device.held += growth;
  device.small_bytes += SmallBytes(size);
}

Owned Driver::Disown(uint64_t address) {
  Owned allocation = std::move(owned.extract(address).mapped());
  const bool is_pinned = allocation.kind != Kind::kDevice;
  Count(is_pinned ? &GpusimCounters::live_pinned_bytes : &GpusimCounters::live_bytes,
        -static_cast<int64_t>(allocation.size));
  if (allocation.pool) {
    allocation.pool->used -= allocation.size;
    if (allocation.pool->destroyed) Trim(*allocation.pool, 0);
  } else if (!is_pinned) {
    Device& device = devices[allocation.device];
    device.small_bytes -= SmallBytes(allocation.size);
    device.held -=
        settings.has_pages ? PagedBytes(allocation.size, device.small_bytes) : allocation.size;
  }
  return allocation;
}

void Driver::Trim(Pool& pool, uint64_t bytes_to_keep) {
  const uint64_t in_use = pool.used + (pool.destroyed ? 0 : pool.being_freed.load());
  const uint64_t kept = std::min(pool.reserved, std::max(in_use, bytes_to_keep));
  devices[pool.device].held -= pool.reserved - kept;
  pool.reserved = kept;
}

}  // namespace arrayd::gpusim

CUresult cuInit(unsigned flags) { return arrayd::gpusim::Initialize(flags); }

void gpusimReset() { arrayd::gpusim::Reset(); }

void gpusimEndDelays() {
  if (auto* driver = arrayd::gpusim::instance.load()) driver->calls.EndDelays();
}

int gpusimBeginLibraryCall(const char* name, const char* details) {
  auto* driver = arrayd::gpusim::instance.load();
  if (driver == nullptr) return 0;
  const int failure = driver->calls.Begin(name);
  driver->calls.Describe(details);
  return failure;
}

void gpusimEndLibraryCall(const char* name) {
  if (auto* driver = arrayd::gpusim::instance.load()) driver->calls.End(name);
}

bool gpusimIsRecording() {
  const auto* driver = arrayd::gpusim::instance.load();
  return driver != nullptr && driver->settings.records;
}

void gpusimGetCounters(GpusimCounters* counters) { *counters = arrayd::gpusim::ReadCounters(); }

size_t gpusimGetLastFault(char* buffer, size_t capacity) {
  return std::snprintf(buffer, capacity, "%s", arrayd::gpusim::LastFault().c_str());
}
