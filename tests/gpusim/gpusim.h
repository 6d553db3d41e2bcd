// What the driver stand-in offers beyond cuda.h. Tests find these functions with dlsym on
// libcuda.so.1; a real driver does not have them.
//
// Queued work runs only once the host waits or polls for some of it, or queues a host function.
// Free and unmap calls do not wait for it. Memory from cuMemCreate is really shared with a process
// that imports it, and only its creator counts it.
//
// The clock that kernels read ticks 32 ns for each instruction that a warp of their launch runs.
//
// Settings are environment variables, read by the first cuInit:
//   GPUSIM_MEMORY            memory of each device: bytes, or with KiB, MiB or GiB (1GiB)
//   GPUSIM_DEVICES           number of devices (1)
//   CUDA_VISIBLE_DEVICES     the numbers of those that this process sees, in its order (all). A
//                            device's UUID follows its number, so processes agree on it
//   GPUSIM_SHARING           0 for devices that cannot export or import memory (1)
//   GPUSIM_SEED              seeds the order of streams, blocks and warps (1)
//   GPUSIM_COUNTED_TIME      1 for events whose clock ticks a nanosecond for each instruction that
//                            a thread runs, and so is the same in every run (0)
//   GPUSIM_ARCH              compute capability, 90 for sm_90 (200, which no NVRTC knows)
//   GPUSIM_SM_COUNT          multiprocessors of each device (4)
//   GPUSIM_FAIL_ALLOC        the Nth device allocation, counted from 1, is out of memory
//   GPUSIM_STICKY_AT_LAUNCH  the Nth kernel to run, counted from 1, raises sticky error 700
//   GPUSIM_WATCHDOG          loop iterations after which a kernel none of whose blocks ends
//                            times out (100000000)
//   GPUSIM_COUNTERS          a file that holds one GpusimCounters, always up to date; each process
//                            needs its own
//   GPUSIM_RECORD            1 to run no kernel and back no device memory, so that any size is
//                            quick (0). Addresses and launch limits are still checked. Downloads
//                            and fresh pinned memory hold zeros, and a query finds its work done.
//                            The defaults become an H100's: sm_90, 132 multiprocessors, 81559MiB
//                            and pages
//   GPUSIM_SAMPLE            1 to run, while recording, the first block of each launch on zeros,
//                            and trace its instructions= and sectors=, or sampled=0 if it faults on
//                            them (0). It needs PTX: set GPUSIM_ARCH=200
//   GPUSIM_PAGES             1 for memory in 2 MiB pages, which only allocations of up to 1 MiB
//                            share (0)
//   GPUSIM_DRIVER_VERSION    the newest CUDA that the driver runs, 12010 for 12.1 (that of cuda.h)
//   GPUSIM_TRACE             a file to which each call adds a line when it returns, such as
//                            "cuLaunchKernel kernel=map module=1 blocks=8 threads=256 shared=0"
//   GPUSIM_DELAYS            calls that first sleep for so many milliseconds, holding no lock:
//                            "cuModuleLoad*=200,cublasGemm*#1=500". A pattern is a glob on the
//                            names in the trace, and #N picks only its Nth call
//   GPUSIM_FAILURES          likewise, calls that do nothing and return an error: "cublasGemm*=3"
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

// Totals over all devices. Work is counted when it runs, so synchronize before reading.
struct GpusimCounters {
  uint64_t launches;
  uint64_t thread_instructions;
  uint64_t bytes_host_to_device;
  uint64_t bytes_device_to_host;
  uint64_t bytes_device_to_device;
  // Kernels' accesses to global memory. An atomic counts as a load and a store.
  uint64_t bytes_loaded;
  uint64_t bytes_stored;
  // Distinct 32-byte sectors in each request of a warp, summed over the requests.
  uint64_t sectors_loaded;
  uint64_t sectors_stored;
  uint64_t ptx_loads;
  uint64_t cubin_loads;
  // Device allocations asked for, failed ones too: the count that GPUSIM_FAIL_ALLOC refers to.
  uint64_t allocations;
  // Bytes allocated and not yet passed to a free call.
  uint64_t live_bytes;
  uint64_t live_pinned_bytes;
  // Violations reported on stderr, an injected sticky error included.
  uint64_t faults;
  // The part of bytes_device_to_device that went from one device to another.
  uint64_t bytes_peer;
  // The rest are counted when the call is made. A call of cuBLAS is one driver call.
  uint64_t driver_calls;
  // Of those: queries of events and streams; calls that wait for queued work, even if there is
  // none; and calls that on a real GPU may wait for every stream, which call_watcher.cc lists.
  uint64_t polls;
  uint64_t host_waits;
  uint64_t device_waits;
  // Calls that GPUSIM_DELAYS holds at this moment.
  uint64_t delayed_calls;
};

void gpusimGetCounters(GpusimCounters* counters);

// Copies the last fault's message like snprintf, and returns its full length (0: no fault yet).
size_t gpusimGetLastFault(char* buffer, size_t capacity);

// Forgets everything, as a new process would: pending work, handles, sticky errors and counters.
// The next cuInit reads the settings again. No other driver call may be in progress.
void gpusimReset();

// Wakes the calls that GPUSIM_DELAYS holds, and delays no more.
void gpusimEndDelays();

// For the cuBLAS stand-in. Whatever this thread calls between the two counts as one call of that
// name. The first returns the error that GPUSIM_FAILURES injects, or 0.
int gpusimBeginLibraryCall(const char* name, const char* details);
void gpusimEndLibraryCall(const char* name);
bool gpusimIsRecording();

}  // extern "C"
