#include <gtest/gtest.h>

#include <string>

#include "kernels/cuda/program/launch_plan.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"

namespace arrayd::kernels::cuda {
namespace {

constexpr int64_t kSectorBytes = 32;

std::vector<std::string> WorkloadNames() {
  std::vector<std::string> names;
  for (const Workload& workload : Workloads(64)) names.push_back(workload.name);
  return names;
}

using EachWorkload = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Traffic, EachWorkload, testing::ValuesIn(WorkloadNames()),
                         [](const auto& info) { return info.param; });

TEST_P(EachWorkload, TouchesFewMoreSectorsThanItsOperandsOccupy) {
  const StandIn stand_in;
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const Workload workload = WorkloadNamed(GetParam(), 512);
  const LoadedWorkload loaded(workload, *device);

  Must(loaded.Launch(*Must(device->OpenStream())));

  const GpusimCounters counters = stand_in.counters();
  const double ratio = static_cast<double>(counters.sectors_loaded + counters.sectors_stored) *
                       kSectorBytes / workload.bytes();
  RecordProperty("ratio", std::to_string(ratio));
  EXPECT_GE(ratio, 1.0);
  // The math library reads its coefficients for float64 sines from a table, which the cache serves.
  EXPECT_LE(ratio, workload.name == "haversine" ? 1.5 : 1.1);
}

TEST_P(EachWorkload, GivesEveryMultiprocessorOfALargeGpuSeveralBlocks) {
  constexpr unsigned kMultiprocessors = 132;
  const Workload workload = WorkloadNamed(GetParam(), 4096);
  const std::vector<std::byte*> addresses(workload.buffers.size());
  const auto plan =
      Plan(workload.program, workload.At(addresses), LimitsFor(kMultiprocessors, 8 << 20));

  std::vector<KernelLaunch> launches;
  Must(plan->Run(nullptr, [&](const KernelLaunch& launch) {
    launches.push_back(launch);
    return absl::OkStatus();
  }));

  ASSERT_LE(launches.size(), 3U);
  EXPECT_GE(launches[0].blocks, 4 * kMultiprocessors);
  EXPECT_GE(launches[0].blocks * launches[0].threads_x * launches[0].threads_y,
            1024 * kMultiprocessors);
}

// Blocks, warps and streams run in an order that the seed decides.
TEST_P(EachWorkload, GivesTheSameBitsWhateverTheScheduleAndTheGpusSize) {
  const Workload workload = WorkloadNamed(GetParam(), 192);

  std::vector<std::vector<std::byte>> results;
  for (const char* number : {"1", "2", "3", "7"}) {
    const StandIn stand_in(Settings{{"GPUSIM_SEED", number}, {"GPUSIM_SM_COUNT", number}});
    const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
    const LoadedWorkload loaded(workload, *device);
    const std::unique_ptr<Stream> stream = Must(device->OpenStream());
    Must(loaded.Launch(*stream));
    results.push_back(loaded.Result(*stream));

    EXPECT_TRUE(results.back() == results.front()) << "seed " << number;
    EXPECT_EQ(stand_in.counters().faults, 0U);
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
