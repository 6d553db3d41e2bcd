// Checks the fused kernels against the CPU at full size, and times them beside a copy within the
// device; and then sorts, searches and counts. Over the driver stand-in it does the same at a
// reduced size, and prints no speed.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <exception>
#include <functional>
#include <random>
#include <string>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/program/launch_plan.h"
#include "kernels/cuda/runtime/context.h"
#include "kernels/cuda/runtime/event_pool.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

constexpr double kTargetRatio = 0.9;
constexpr double kTolerance = 1e-5;
constexpr int64_t kFewBins = 100;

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
           ->CopyToDevice(source.data(), RandomContents({DType::kFloat32, bytes / 8 * 4}, 0)));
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

// What the back end expects its launches to take.
double EstimatedSeconds(const Workload& workload) {
  const LaunchLimits limits =
      LimitsFor(Must(Context::ListGpus()).front().multiprocessors, Options().scratch_bytes);
  // Well aligned, and never followed.
  auto* const address = std::bit_cast<std::byte*>(uintptr_t{256});
  const std::vector addresses(workload.buffers.size(), address);
  std::chrono::duration<double> total{};
  Must(Plan(workload.program, workload.At(addresses), limits)
           ->Run(address, [&](const KernelLaunch& launch) {
             total += EstimatedTime(launch, limits);
             return absl::OkStatus();
           }));
  return total.count();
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

// Prints a line of the table, and returns whether the result is right. One that is too slow is
// added to `misses`.
bool Measure(const Workload& workload, Device& gpu, Device& cpu, bool simulated,
             std::string& misses) {
  const int launches = simulated ? 1 : 20;
  const double copy_seconds = CopySeconds(gpu, workload.bytes(), launches);
  const LoadedWorkload loaded(workload, gpu);
  const std::unique_ptr<Stream> stream = Must(gpu.OpenStream());
  const double seconds =
      SecondsEach([&] { Must(loaded.Launch(*stream)); },
                  [&] { return Must(stream->Record(Timing::kTimed)); }, launches);
  const bool is_double = workload.buffers.back().dtype == DType::kFloat64;
  const double error =
      (is_double ? WorstError<double> : WorstError<float>)(loaded.Result(*stream),
                                                           ResultOn(cpu, workload));

  const double estimate = EstimatedSeconds(workload);
  const bool right = error <= kTolerance;
  fmt::print("{:<22} {:<5} error {:.1e}", workload.name, right ? "right" : "WRONG", error);
  if (!simulated) {
    const double ratio = copy_seconds / seconds;
    fmt::print("  {:8.1f} us ({:8.1f} estimated) {:6.0f} GB/s  {:.2f} of a copy{}", seconds * 1e6,
               estimate * 1e6, workload.bytes() / seconds / 1e9, ratio,
               ratio < kTargetRatio ? "  (under the target)" : "");
    if (ratio < kTargetRatio) misses += fmt::format("`{}` {:.2f}x ", workload.name, ratio);
  }
  fmt::print("\n");
  std::fflush(stdout);
  return right;
}

// Random inputs for routines on a device, and room for a result.
struct RoutineOperands {
  RoutineOperands(Device& device, int64_t count)
      : stream(Must(device.OpenStream())),
        floats(device, count * 4),
        doubles(device, count * 8),
        ramp(device, count * 8),
        small_indices(device, count * 8),
        large_indices(device, count * 8),
        target(device, count * 8) {
    Must(stream->CopyToDevice(floats.data(), RandomContents({DType::kFloat32, count * 4}, 0)));
    Must(stream->CopyToDevice(doubles.data(), RandomContents({DType::kFloat64, count * 8}, 0)));
    const auto fill = [&](const DeviceBuffer& buffer, auto value_at) {
      std::vector<decltype(value_at(0))> values(count);
      for (int64_t i = 0; i < count; ++i) values[i] = value_at(i);
      Must(stream->CopyToDevice(buffer.data(), std::as_bytes(std::span(values))));
    };
    std::minstd_rand random(1);
    fill(ramp, [&](int64_t i) { return 0.5 + static_cast<double>(i) / count; });
    fill(small_indices, [&](int64_t) -> int64_t { return random() % kFewBins; });
    fill(large_indices, [&](int64_t) -> int64_t { return random() % (count / 4); });
    fill(target, [](int64_t) { return int64_t{0}; });
  }

  std::unique_ptr<Stream> stream;
  DeviceBuffer floats;
  DeviceBuffer doubles;
  DeviceBuffer ramp;
  DeviceBuffer small_indices;
  DeviceBuffer large_indices;
  DeviceBuffer target;
};

std::vector<std::pair<std::string_view, Routine>> RoutinesOver(const RoutineOperands& operands,
                                                               int64_t count) {
  std::byte* target = operands.target.data();
  const std::byte* doubles = operands.doubles.data();
  const auto sort = [&](DType dtype, int64_t length, bool positions) {
    return Sort{.dtype = dtype,
                .rows = count / length,
                .length = length,
                .positions = positions,
                .source = dtype == DType::kFloat64 ? doubles : operands.floats.data(),
                .target = target};
  };
  return {
      {"sort_float32", sort(DType::kFloat32, count, /*positions=*/false)},
      {"argsort_float64", sort(DType::kFloat64, count, /*positions=*/true)},
      {"sort_rows_of_4096", sort(DType::kFloat32, 4096, /*positions=*/false)},
      {"sort_rows_of_1000", sort(DType::kFloat32, 1000, /*positions=*/false)},
      {"argsort_rows_of_10", sort(DType::kFloat32, 10, /*positions=*/true)},
      {"search",
       Search{DType::kFloat64, false, operands.ramp.data(), count, doubles, count, target}},
      {"bincount_few", Bincount{operands.small_indices.data(), nullptr, count, kFewBins, target}},
      {"bincount_many", Bincount{operands.large_indices.data(), nullptr, count, count / 4, target}},
      {"bincount_weighted",
       Bincount{operands.small_indices.data(), doubles, count, kFewBins, target}}};
}

// Prints a line for each routine, and returns whether all the results are right.
bool MeasureRoutines(Device& gpu, Device& cpu, int64_t count, bool simulated) {
  const RoutineOperands on_gpu(gpu, count);
  const RoutineOperands on_cpu(cpu, count);
  const auto measured = RoutinesOver(on_gpu, count);
  const auto trusted = RoutinesOver(on_cpu, count);
  Stream& stream = *on_gpu.stream;
  fmt::print("Routines over {} elements, with no target speed.\n", count);
  bool all_right = true;
  for (size_t i = 0; i < measured.size(); ++i) {
    const Routine& routine = measured[i].second;
    Must(stream.Run(routine));
    Must(on_cpu.stream->Run(trusted[i].second));
    const std::vector<std::byte> actual = on_gpu.target.Read(stream);
    const std::vector<std::byte> expected = on_cpu.target.Read(*on_cpu.stream);
    // The devices add weights in different orders.
    const auto* bincount = std::get_if<Bincount>(&routine);
    const bool right = bincount != nullptr && bincount->weights != nullptr
                           ? WorstError<double>(actual, expected) <= kTolerance
                           : actual == expected;
    all_right = all_right && right;

    fmt::print("{:<22} {:<5}", measured[i].first, right ? "right" : "WRONG");
    if (!simulated) {
      const double seconds = SecondsEach([&] { Must(stream.Run(routine)); },
                                         [&] { return Must(stream.Record(Timing::kTimed)); }, 2);
      fmt::print("  {:8.1f} us {:6.0f} million elements/s", seconds * 1e6, count / seconds / 1e6);
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
  return all_right;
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
  std::string misses;
  for (const Workload& workload : Workloads(side)) {
    right = Measure(workload, *gpu, *cpu, simulated, misses) && right;
  }
  const std::string verdict = misses.empty() ? "all reach it | met" : misses + "| MISSED";
  fmt::print("| `kernels`: bandwidth of each over a copy's | at least {}x | {} |\n", kTargetRatio,
             simulated ? "no figure | rehearsed" : verdict);
  return MeasureRoutines(*gpu, *cpu, simulated ? 8192 : 1 << 24, simulated) && right;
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
