// The state behind the cu* functions, and the checks that they share.
#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <source_location>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/gpusim/address_space.h"
#include "tests/gpusim/driver/call_watcher.h"
#include "tests/gpusim/driver/scheduler.h"
#include "tests/gpusim/fault.h"
#include "tests/gpusim/settings.h"

namespace arrayd::gpusim {

class Module;
struct PhysicalMemory;
struct Program;

// Handles are numbers that never repeat, so a destroyed one is always recognised.
void* NewHandle();

template <class Handle, class Object>
class Handles {
 public:
  explicit Handles(const char* noun) : noun_(noun) {}

  Handle Add(std::shared_ptr<Object> object) {
    return objects_.emplace(static_cast<Handle>(NewHandle()), std::move(object)).first->first;
  }
  std::shared_ptr<Object> Get(Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "%p is not a live %s", static_cast<void*>(handle), noun_);
    }
    return found->second;
  }
  void Remove(Handle handle) {
    Get(handle);
    objects_.erase(handle);
  }
  template <class Predicate>
  void RemoveIf(Predicate matches) {
    std::erase_if(objects_, [&](const auto& entry) { return matches(*entry.second); });
  }
  const auto& all() const { return objects_; }

 private:
  const char* noun_;
  std::map<Handle, std::shared_ptr<Object>> objects_;
};

struct Event {
  int device = 0;
  unsigned flags = 0;
  // Of the latest record; both are empty before the first.
  Mark mark;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

struct Function {
  std::shared_ptr<Module> module;
  const Program* program = nullptr;
  int max_dynamic_shared_bytes = 0;
};

struct Pool {
  int device = 0;
  uint64_t max_size = 0;
  uint64_t release_threshold = 0;
  uint64_t used = 0;
  uint64_t used_high = 0;
  uint64_t reserved = 0;
  uint64_t reserved_high = 0;
  // Freed in a stream that has not got there yet: it can be reused but not given back.
  std::atomic<uint64_t> being_freed = 0;
  // The three CU_MEMPOOL_ATTR_REUSE_* switches, which are only remembered.
  int reuse_policies[3] = {1, 1, 1};
  bool destroyed = false;
};

enum class Kind : uint8_t { kDevice, kPinned, kRegistered };

// An allocation that has not been passed to a free call.
struct Owned {
  int device = 0;
  uint64_t size = 0;
  Kind kind = Kind::kDevice;
  std::shared_ptr<Pool> pool;
};

// A device with its primary context.
struct Device {
  int ordinal = 0;
  CUcontext context = nullptr;
  int retains = 0;
  unsigned flags = 0;
  // Bytes held by allocations and by pools.
  uint64_t held = 0;
  // Of the allocations that share pages.
  uint64_t small_bytes = 0;
  std::shared_ptr<Stream> default_stream;
  std::map<std::thread::id, std::shared_ptr<Stream>> per_thread_streams;
  CUmemoryPool default_pool = nullptr;
  CUmemoryPool current_pool = nullptr;
};

// Every member but `settings`, `calls` and `memory` needs `mutex` held.
struct Driver {
  explicit Driver(const Settings& settings);

  Device& DeviceAt(CUdevice ordinal);
  Device& DeviceOf(CUcontext context);
  // Fails if the calling thread has no live context or if that has a sticky error.
  Device& Current();
  void CheckHealth(int device) const;

  // Needs a current context, and gives its default stream for null.
  std::shared_ptr<Stream> StreamOf(CUstream handle);
  // Adds the ordering between the default stream and the blocking streams.
  Mark Enqueue(const std::shared_ptr<Stream>& stream, Operation operation);
  // Waits, releasing the mutex meanwhile, and then fails on a sticky error.
  void Synchronize(int device, const std::vector<Mark>& marks);
  // Never waits. Releases the mutex meanwhile if it records.
  bool Query(const Mark& mark);

  // Counts a request that would take `growth` more bytes of the device, and fails if it cannot.
  void AskForMemory(const Device& device, uint64_t growth);
  // Takes the room for an allocation outside any pool, or fails.
  void Hold(Device& device, uint64_t size);
  // Stops counting an allocation as live. Its addresses stay valid until they are released.
  Owned Disown(uint64_t address);
  void Trim(Pool& pool, uint64_t bytes_to_keep);

  const Settings settings;
  CallWatcher calls;
  AddressSpace memory;
  std::mutex mutex;
  Scheduler scheduler;
  std::vector<Device> devices;
  std::map<uint64_t, Owned> owned;
  Handles<CUstream, Stream> streams{"stream"};
  Handles<CUevent, Event> events{"event"};
  Handles<CUmodule, Module> modules{"module"};
  Handles<CUfunction, Function> functions{"function"};
  Handles<CUmemoryPool, Pool> pools{"memory pool"};
  Handles<void*, PhysicalMemory> physical{"allocation handle"};
  // Both by their first address.
  std::map<uint64_t, Extent> reservations;
  std::map<uint64_t, std::shared_ptr<PhysicalMemory>> mappings;
  // What GPUSIM_SAMPLE found, by launch and parameters, so that a loop is sampled once.
  std::map<std::pair<std::string, std::vector<std::byte>>, std::string> samples;
  uint64_t allocations_asked = 0;
  uint64_t modules_asked = 0;
  uint64_t launches_asked = 0;
  uint64_t launches_run = 0;  // Needs no lock: one kernel runs at a time.
};

// The calling thread's contexts. It has no destructor, as calls may come during exit.
struct ContextStack {
  static ContextStack& OfThisThread();
  CUcontext top() const { return size == 0 ? nullptr : contexts[size - 1]; }

  CUcontext contexts[64] = {};
  int size = 0;
};

// Known before cuInit too. Is 0 if a setting is bad.
int DriverVersion();

CUresult RunCall(void (*run)(Driver&, const void*), const void* body, const char* signature);

// The frame of every cu* function: runs body(driver) under the mutex, and turns a Fault into the
// result.
template <class Body>
CUresult Call(const Body& body, std::source_location where = std::source_location::current()) {
  return RunCall([](Driver& driver, const void* b) { (*static_cast<const Body*>(b))(driver); },
                 &body, where.function_name());
}

// Fails with CUDA_ERROR_INVALID_VALUE.
void Require(bool holds, const char* complaint);

template <class T>
T& NonNull(T* pointer) {
  Require(pointer != nullptr, "a pointer argument is null");
  return *pointer;
}

}  // namespace arrayd::gpusim
