// Checks the fused kernels against the CPU at full size, and times them beside a copy within the
// device. Over the driver stand-in it does the same at a reduced size, and prints no speed.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <exception>
#include <functional>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/context.h"
#include "kernels/cuda/event_pool.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr double kTargetRatio = 0.9;
constexpr double kTolerance = 1e-5;

// The median over several rounds, after one launch to warm up.
double SecondsEach(const std::function<void()>& enqueue,
                   const std::function<std::shared_ptr<const Event>()>& record, int launches) {
  enqueue();
  std::array<double, 5> rounds{};
  for (double& seconds : rounds) {
    const std::shared_ptr<const Event> start = record();
    for (int i = 0; i < launches; ++i) enqueue();
    const std::shared_ptr<const Event> end = record();
    Must(end->Wait());
    seconds = std::chrono::duration<double>(Must(end->Since(*start))).count() / launches;
  }
  std::ranges::sort(rounds);
  return rounds[rounds.size() / 2];
}

// For the driver's own copy to read and write `bytes` in all.
double CopySeconds(Device& device, int64_t bytes, int launches) {
  const std::unique_ptr<Context> context = Must(Context::Open(0));
  const DeviceBuffer source(device, bytes / 2);
  const DeviceBuffer target(device, bytes / 2);
  Must(Must(device.OpenStream())
           ->CopyToDevice(source.data(),
                          RandomContents({model::DType::kFloat32, bytes / 8 * 4}, 0)));
  EventPool events(*context);
  CUstream handle = nullptr;
  Must(context->Call("creating a stream", &Driver::StreamCreate, &handle, CU_STREAM_NON_BLOCKING));
  const OwnedStream stream(handle, {context.get()});
  return SecondsEach(
      [&] {
        Must(context->Call("copying", &Driver::MemcpyDtoDAsync, DeviceAddress(target.data()),
                           DeviceAddress(source.data()), static_cast<size_t>(bytes / 2), handle));
      },
      [&] { return Must(events.Record(handle, Timing::kTimed)); }, launches);
}

// The largest difference, relative to the expected value or to 1. NaN if either holds one.
template <class T>
double WorstError(const std::vector<std::byte>& actual, const std::vector<std::byte>& expected) {
  double worst = 0;
  for (size_t at = 0; at < actual.size(); at += sizeof(T)) {
    T got;
    T wanted;
    std::memcpy(&got, &actual[at], sizeof(T));
    std::memcpy(&wanted, &expected[at], sizeof(T));
    const double error = std::abs(got - wanted) / std::max<T>(std::abs(wanted), 1);
    if (std::isnan(error)) return error;
    worst = std::max(worst, error);
  }
  return worst;
}

std::vector<std::byte> ResultOn(Device& device, const Workload& workload) {
  const LoadedWorkload loaded(workload, device);
  const std::unique_ptr<Stream> stream = Must(device.OpenStream());
  Must(loaded.Launch(*stream));
  return loaded.Result(*stream);
}

// Prints a line of the table, and returns whether the result is right.
bool Measure(const Workload& workload, Device& gpu, Device& cpu, bool simulated) {
  const int launches = simulated ? 1 : 20;
  const double copy_seconds = CopySeconds(gpu, workload.bytes(), launches);
  const LoadedWorkload loaded(workload, gpu);
  const std::unique_ptr<Stream> stream = Must(gpu.OpenStream());
  const double seconds =
      SecondsEach([&] { Must(loaded.Launch(*stream)); },
                  [&] { return Must(stream->Record(Timing::kTimed)); }, launches);
  const bool is_double = workload.buffers.back().dtype == model::DType::kFloat64;
  const double error =
      (is_double ? WorstError<double> : WorstError<float>)(loaded.Result(*stream),
                                                           ResultOn(cpu, workload));

  const bool right = error <= kTolerance;
  fmt::print("{:<22} {:<5} error {:.1e}", workload.name, right ? "right" : "WRONG", error);
  if (!simulated) {
    const double ratio = copy_seconds / seconds;
    fmt::print("  {:8.1f} us {:6.0f} GB/s  {:.2f} of a copy{}", seconds * 1e6,
               workload.bytes() / seconds / 1e9, ratio,
               ratio < kTargetRatio ? "  (under the target)" : "");
  }
  fmt::print("\n");
  std::fflush(stdout);
  return right;
}

bool MeasureAll() {
  const std::unique_ptr<Device> gpu = Must(Open(SharingKernels()));
  const std::unique_ptr<Device> cpu = Must(cpu::Open({}));
  const bool simulated = IsStandIn();
  // Each large operand is then several times the size of the GPU's cache.
  const int64_t full_side = gpu->info().memory_bytes > int64_t{6} << 30 ? 8192 : 4096;
  const int64_t side = simulated ? 128 : full_side;

  fmt::print("{}, {} points\n", gpu->info().description, side * side);
  if (simulated) {
    fmt::print("This is the driver stand-in, so no speed is given.\n");
  } else {
    fmt::print("The target is {:.2f} of the bandwidth of a copy of as many bytes.\n", kTargetRatio);
  }
  bool right = true;
  for (const Workload& workload : Workloads(side)) {
    right = Measure(workload, *gpu, *cpu, simulated) && right;
  }
  return right;
}

}  // namespace
}  // namespace arrayd::kernels::cuda

int main() {
  try {
    return arrayd::kernels::cuda::MeasureAll() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
