#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/arguments.h"
#include "kernels/bands.h"
#include "kernels/routine.h"
#include "proto/model/descriptor.h"

// The one interface of a back end. A device outlives its streams, events and memory.
//
// Exhausted memory is a model::ErrorKind::kMemory error, after which everything still works. A
// fault that the device cannot recover from is a kDevice error, which every later call repeats.
namespace arrayd::kernels {

// A point in a stream's work. Thread-safe, and may outlive its stream.
class Event {
 public:
  virtual ~Event() = default;

  // Whether Wait would return at once.
  virtual bool Ready() const = 0;

  // The same, after polling for some microseconds if that is likely to spare a blocking wait.
  virtual bool ReadySoon() const { return Ready(); }

  // Blocks until the work before the event has ended. It spins no longer than ReadySoon does.
  virtual absl::Status Wait() const = 0;

  // Waits as Wait does, but may give up soon after `interrupted` is set. False if it has.
  virtual bool WaitUnless(const std::atomic<bool>& /*interrupted*/) const {
    Wait().IgnoreError();
    return true;
  }

  // The device's time from `start` to this. Both are timed, ready and of one device.
  virtual absl::StatusOr<std::chrono::nanoseconds> Since(const Event& start) const = 0;
};

class Device;
class Errand;
class Immediate;
class Meter;
class Share;

enum class Timing : uint8_t { kUntimed, kTimed };

// Where a stream gets the device memory that one of its calls works in.
class ScratchSource {
 public:
  virtual ~ScratchSource() = default;

  // At most once in a call, before it queues anything. The memory is aligned to 256 bytes, and is
  // the stream's until the work of that call has ended.
  virtual absl::StatusOr<std::byte*> Take(int64_t bytes) = 0;
  // Counts memory that the call works with but the device holds, such as a plan, against whoever
  // pays for what Take gives. Also before the call queues anything.
  virtual absl::Status Charge(int64_t /*bytes*/) { return absl::OkStatus(); }
};

// Work that runs in order, apart from the caller and from other streams. A call may block while
// the queue is full. One thread at a time uses a stream, except for Cancel and NoteStopped. The
// destructor waits for queued work.
class Stream {
 public:
  virtual ~Stream() = default;

  // Any compiling happens in this call, and holds up no other stream's caller.
  virtual absl::Status Launch(const Program& program, Arguments arguments) = 0;

  // As Launch, for bands within DeviceInfo::bands.
  virtual absl::Status LaunchBands(const Bands& /*bands*/) {
    return absl::UnimplementedError("this device does not run bands");
  }

  // As Launch. If scratch memory runs out, that is known here, and nothing is written.
  virtual absl::Status Run(Routine routine) = 0;

  // Otherwise the stream gets its scratch memory from the device, and keeps it. `source` must last
  // as long as work is queued.
  virtual void TakeScratchFrom(ScratchSource& /*source*/) {}

  // Has consumed `source` when it returns.
  virtual absl::Status CopyToDevice(std::byte* target, std::span<const std::byte> source) = 0;

  // Host memory that holds the bytes once an event recorded after this call is ready. It may be
  // dropped at any time, in any thread. Meant for a few MiB at most: copy more in pieces.
  virtual absl::StatusOr<std::shared_ptr<const std::byte>> CopyToHost(const std::byte* source,
                                                                      int64_t bytes) = 0;

  // What CopyToHost would give, if the last call that queued work was a Launch that stored just
  // these bytes, and sent them to the host as well. Otherwise null.
  virtual std::shared_ptr<const std::byte> MirroredResult(const std::byte* /*source*/,
                                                          int64_t /*bytes*/) {
    return nullptr;
  }

  // Copies between the device and memory that Device::Pin has accepted, which is in use until an
  // event recorded after the call is ready.
  virtual absl::Status CopyFromPinned(std::byte* /*target*/,
                                      std::span<const std::byte> /*source*/) {
    return absl::UnimplementedError("this device pins no memory");
  }
  virtual absl::Status CopyToPinned(std::span<std::byte> /*target*/, const std::byte* /*source*/) {
    return absl::UnimplementedError("this device pins no memory");
  }

  // From the memory of another device, whose writer this stream has awaited. Both ends are in use
  // until an event recorded after this call is ready.
  virtual absl::Status CopyFrom(std::byte* target, Device& owner, const std::byte* source,
                                int64_t bytes) = 0;

  // Cheap enough to follow every launch.
  virtual absl::StatusOr<std::shared_ptr<const Event>> Record(Timing timing) = 0;

  // Later work starts after `event`. If that is of another back end, the call may wait for it.
  virtual absl::Status Await(std::shared_ptr<const Event> event) = 0;

  // While the device has nothing else to do, the next work may run in the calls that queue it, up
  // to an estimated few milliseconds. `false` takes back what is left of that.
  virtual void LendCaller(bool /*lent*/) {}

  // What the work of later calls takes is added to `meter`, until that is replaced. It may be null.
  virtual void MeterWith(const std::shared_ptr<Meter>& /*meter*/) {}

  // The launches and routines of later calls belong to `*errand`, until that is replaced. It may be
  // null. The stream keeps a copy of it for as long as it could still stop the work.
  virtual void WorkFor(const std::shared_ptr<Errand>* /*errand*/) {}
  // Some errand has been stopped, which may be running here.
  virtual void NoteStopped() {}
  // While `interrupted` is set, a call waits neither for room in the queue, which it then
  // overfills, nor for another back end's event, and is then cancelled. The flag outlives the
  // stream.
  virtual void Heed(const std::atomic<bool>& /*interrupted*/) {}

  // Nobody wants this stream's results any more: running, queued and later kernels may be cut
  // short or skipped. Its events still become ready, and only once memory is no longer touched.
  virtual void Cancel() = 0;
};

struct DeviceInfo {
  std::string name;          // "cpu" or "cuda:N".
  std::string description;   // The hardware, for people.
  int64_t memory_bytes = 0;  // The most that it is sensible to allocate.
  std::string uuid;
  BandLimits bands;  // What its streams' LaunchBands takes.
  // If positive, Allocate takes whole pages of this size, and Free may stall every stream.
  int64_t page_bytes = 0;
  bool scales_products = false;  // Whether it heeds Matmul::scale.
};

// An allocation of its own that other processes can map, and which lasts until the last of them
// lets go. It starts as zeros, and may outlive no device.
class SharedMemory {
 public:
  virtual ~SharedMemory() = default;

  virtual std::byte* data() const = 0;
  // At least what was asked for: whole pages.
  virtual int64_t bytes() const = 0;
  // A new descriptor: of a sealed memfd, or for cuMemImportFromShareableHandle.
  virtual absl::StatusOr<model::Descriptor> Export() const = 0;
};

// The plans of Fourier transforms that a device keeps for reuse.
struct PlanCounts {
  int64_t made = 0;  // Since it was opened.
  int64_t kept = 0;
  int64_t kept_bytes = 0;
};

// Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Uncleared memory, aligned to at least 64 bytes; `bytes` is positive. These two are slow, and
  // not ordered with any stream: server/memory pools over them.
  virtual absl::StatusOr<std::byte*> Allocate(int64_t bytes) = 0;
  virtual void Free(std::byte* data, int64_t bytes) = 0;

  // `bytes` is positive. Slow, and not ordered with any stream.
  virtual absl::StatusOr<std::unique_ptr<SharedMemory>> AllocateShared(int64_t bytes) = 0;

  // Whether the device can copy from and to this host memory directly. If so, it shares in `owner`
  // until a Trim after all others have let go. Only the first call for a range is slow.
  virtual bool Pin(std::span<std::byte> /*memory*/, const std::shared_ptr<const void>& /*owner*/) {
    return false;
  }

  // Lets go of what nobody uses any more. That may stall every stream.
  virtual void Trim() {}

  // The bytes that it can read and write in a second, in all. The first call may measure that.
  virtual double Bandwidth() { return 0; }

  virtual PlanCounts plans() const { return {}; }

  // The streams of a share, however many, get its part of a busy device's time. Those without one
  // draw on the device's own.
  absl::StatusOr<std::unique_ptr<Stream>> OpenStream() { return OpenStreamFor(nullptr); }
  virtual absl::StatusOr<std::unique_ptr<Stream>> OpenStreamFor(std::shared_ptr<Share> share) = 0;

  // Null unless the caller's thread can do the device's work. Both arguments outlive the result.
  virtual std::shared_ptr<Immediate> OpenImmediate(Share& /*share*/,
                                                   const std::atomic<bool>& /*cancelled*/) {
    return nullptr;
  }

  // Brings Share::device_time up to date with the work that has ended. Does not wait for any.
  virtual void SettleShares() {}

  // OK until a call has met an unrecoverable fault. Cheap.
  virtual absl::Status Health() const = 0;
};

}  // namespace arrayd::kernels
