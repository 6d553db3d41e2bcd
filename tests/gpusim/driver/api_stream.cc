// Streams, events and host functions.

#include <algorithm>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/driver/driver.h"

namespace arrayd::gpusim {
namespace {

// Priorities are remembered and do not affect the order.
constexpr int kLeastPriority = 0;
constexpr int kGreatestPriority = -5;

// The default stream is not done until the blocking streams are.
std::vector<Mark> EndsOf(Driver& driver, const std::shared_ptr<Stream>& stream) {
  if (stream != driver.devices[stream->device].default_stream) return {{stream, stream->enqueued}};
  std::vector<Mark> ends = driver.scheduler.Pending(stream->device);
  std::erase_if(ends, [](const Mark& end) { return end.stream->flags & CU_STREAM_NON_BLOCKING; });
  return ends;
}

// Polling is too frequent to throw for. The yield keeps a spinning host from starving the device.
CUresult Readiness(CUresult result, bool is_ready) {
  if (result != CUDA_SUCCESS || is_ready) return result;
  std::this_thread::yield();
  return CUDA_ERROR_NOT_READY;
}

std::chrono::steady_clock::time_point Now(bool counted) {
  using Clock = std::chrono::steady_clock;
  if (!counted) return Clock::now();
  return Clock::time_point(std::chrono::nanoseconds(ReadCounters().thread_instructions));
}

std::shared_ptr<Event> HealthyEvent(Driver& driver, CUevent handle) {
  std::shared_ptr<Event> event = driver.events.Get(handle);
  driver.CheckHealth(event->device);
  return event;
}

}  // namespace

extern "C" {

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return Call([&](Driver& driver) {
    driver.Current();
    if (least != nullptr) *least = kLeastPriority;
    if (greatest != nullptr) *greatest = kGreatestPriority;
  });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  return Call([&](Driver& driver) {
    CUstream& result = NonNull(handle);
    Require((flags & ~CU_STREAM_NON_BLOCKING) == 0, "unknown flags");
    result = driver.streams.Add(std::make_shared<Stream>(Stream{
        driver.Current().ordinal, flags, std::clamp(priority, kGreatestPriority, kLeastPriority)}));
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, kLeastPriority);
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return Call([&](Driver& driver) { NonNull(flags) = driver.StreamOf(stream)->flags; });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return Call([&](Driver& driver) { NonNull(priority) = driver.StreamOf(stream)->priority; });
}

CUresult cuStreamDestroy(CUstream handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
    driver.streams.Remove(handle);
    // Its work still has to finish, and nobody can ask for that any more.
    driver.scheduler.Poll({stream, stream->enqueued});
  });
}

CUresult cuStreamQuery(CUstream stream) {
  bool is_ready = true;
  const CUresult result = Call([&](Driver& driver) {
    for (const Mark& end : EndsOf(driver, driver.StreamOf(stream))) {
      is_ready &= driver.Query(end);
    }
  });
  return Readiness(result, is_ready);
}

CUresult cuStreamSynchronize(CUstream handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
    driver.Synchronize(stream->device, EndsOf(driver, stream));
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return Call([&](Driver& driver) {
    Require(flags == CU_EVENT_WAIT_DEFAULT, "graph capture is not simulated");
    driver.Enqueue(driver.StreamOf(stream), {.after = {driver.events.Get(event)->mark}});
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return Call([&](Driver& driver) {
    Require(function != nullptr, "the function is null");
    driver.Enqueue(driver.StreamOf(stream),
                   {.work = [function, data] { function(data); }, .is_host_function = true});
  });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data,
                             unsigned flags) {
  return Call([&](Driver& driver) {
    Require(callback != nullptr && flags == 0, "the callback is null or the flags are not 0");
    const std::shared_ptr<Stream> stream = driver.StreamOf(handle);
    const auto work = [&driver, device = stream->device, handle, callback, data] {
      std::unique_lock lock(driver.mutex);
      const CUresult status = driver.scheduler.sticky_error(device);
      lock.unlock();
      callback(handle, status, data);
    };
    driver.Enqueue(stream, {.work = work, .is_host_function = true, .runs_after_fault = true});
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return Call([&](Driver& driver) {
    CUevent& result = NonNull(handle);
    Require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0,
            "only the blocking-sync and disable-timing flags are simulated");
    result = driver.events.Add(std::make_shared<Event>(Event{driver.Current().ordinal, flags}));
  });
}

CUresult cuEventDestroy(CUevent event) {
  return Call([&](Driver& driver) {
    driver.Current();
    driver.events.Remove(event);
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return Call([&](Driver& driver) {
    const std::shared_ptr<Stream> stream = driver.StreamOf(stream_handle);
    Event& event = *driver.events.Get(handle);
    if (event.device != stream->device) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "the event and the stream are of different contexts");
    }
    Operation record;
    if ((event.flags & CU_EVENT_DISABLE_TIMING) == 0) {
      event.time = std::make_shared<std::chrono::steady_clock::time_point>();
      record.work = [time = event.time, counted = driver.settings.counts_time] {
        *time = Now(counted);
      };
    }
    event.mark = driver.Enqueue(stream, std::move(record));
  });
}

CUresult cuEventQuery(CUevent event) {
  bool is_ready = false;
  const CUresult result =
      Call([&](Driver& driver) { is_ready = driver.Query(HealthyEvent(driver, event)->mark); });
  return Readiness(result, is_ready);
}

CUresult cuEventSynchronize(CUevent handle) {
  return Call([&](Driver& driver) {
    driver.Current();
    const std::shared_ptr<Event> event = HealthyEvent(driver, handle);
    driver.Synchronize(event->device, {event->mark});
  });
}

// The time is the interpreter's and says nothing about a GPU.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  return Call([&](Driver& driver) {
    driver.Current();
    const std::shared_ptr<Event> start = HealthyEvent(driver, start_handle);
    const std::shared_ptr<Event> end = HealthyEvent(driver, end_handle);
    if (!start->time || !end->time) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "an event was not recorded or has timing disabled");
    }
    if (!driver.Query(end->mark) || !driver.Query(start->mark)) {
      throw Fault{CUDA_ERROR_NOT_READY};
    }
    NonNull(milliseconds) =
        std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  });
}

}  // extern "C"
}  // namespace arrayd::gpusim
