#include <gtest/gtest.h>

#include <cstring>
#include <future>

#include "kernels/cuda/program/launch_plan.h"
#include "tests/kernels/cuda/loaded_workload.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;

// Sums row-major positions, which takes no memory however many there are. The division, whose
// result nothing uses, makes a slice short by its estimate and takes no time to run.
const Program kSumOfPositions = {
    .steps = {{Step::Kind::kPosition, DType::kInt64},
              {Step::Kind::kApply, DType::kInt64, model::Op::kFloorDivide, {0, 0}}},
    .stores = {{.step = 0, .operand = 1}},
    .fold = Fold::kSum};

Arguments SumInto(std::byte* sums, int64_t results, int64_t length, bool inner) {
  return {.shape = {results, length},
          .operands = {{nullptr, {length, 1}}, {sums, {sizeof(int64_t), 0}}},
          .reduced_rank = 1,
          .fold_is_inner = inner};
}

TEST(Slices, OfAFoldCoverEachPointOnce) {
  const StandIn stand_in(Settings{{"GPUSIM_SM_COUNT", "1"}});
  const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
  const std::unique_ptr<Stream> stream = Must(device->OpenStream());

  for (const auto& [results, length] :
       {std::pair<int64_t, int64_t>(2, 600'001), {70, 16'400}, {9001, 120}}) {
    for (const bool inner : {true, false}) {
      const DeviceBuffer buffer(*device, results * sizeof(int64_t));
      const uint64_t launches = stand_in.counters().launches;

      Must(stream->Launch(kSumOfPositions, SumInto(buffer.data(), results, length, inner)));

      std::vector<int64_t> sums(results);
      std::vector<int64_t> expected(results);
      std::memcpy(sums.data(), buffer.Read(*stream).data(), results * sizeof(int64_t));
      for (int64_t i = 0; i < results; ++i)
        expected[i] = (2 * i * length + length - 1) * length / 2;
      EXPECT_TRUE(sums == expected) << results << " x " << length << (inner ? " inner" : " outer");
      EXPECT_GE(stand_in.counters().launches - launches, 2U);
    }
  }
}

TEST(Slices, OfAnElementwiseKernelGiveWhatOneLaunchDoes) {
  for (const char* name : {"chain", "transposed_add"}) {
    std::vector<std::vector<std::byte>> results;
    for (const auto& [multiprocessors, launches] : {std::pair("1", 2U), std::pair("2", 1U)}) {
      const StandIn stand_in(Settings{{"GPUSIM_SM_COUNT", multiprocessors}});
      const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
      const LoadedWorkload loaded(WorkloadNamed(name, 1408), *device);
      const std::unique_ptr<Stream> stream = Must(device->OpenStream());

      Must(loaded.Launch(*stream));

      results.push_back(loaded.Result(*stream));
      EXPECT_EQ(stand_in.counters().launches, launches) << name;
    }
    EXPECT_TRUE(results[0] == results[1]) << name;
  }
}

TEST(Slices, LetAnEndlessFoldBeCancelled) {
  for (const bool inner : {true, false}) {
    const StandIn stand_in(Settings{{"GPUSIM_SM_COUNT", "1"}});
    const std::unique_ptr<Device> device = Must(Open(SharingKernels()));
    const DeviceBuffer sums(*device, 4 * sizeof(int64_t));
    const std::unique_ptr<Stream> stream = Must(device->OpenStream());
    std::future<absl::Status> launched = std::async(std::launch::async, [&] {
      return stream->Launch(kSumOfPositions, SumInto(sums.data(), 4, int64_t{1} << 58, inner));
    });
    while (stand_in.counters().launches == 0 &&
           launched.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
    }

    stream->Cancel();

    EXPECT_TRUE(launched.get().ok());
    Finish(*stream);
    EXPECT_GT(stand_in.counters().launches, 0U);
    EXPECT_EQ(stand_in.counters().faults, 0U);
  }
}

TEST(Slices, AndScratchMemoryAreBoundedForAnyShape) {
  const LaunchLimits limits = LimitsFor(132, 2 << 20);
  Program search = kSumOfPositions;
  search.steps.push_back({.kind = Step::Kind::kCast, .dtype = DType::kComplex128});
  search.stores[0].step = 2;
  search.fold = Fold::kArgMin;
  reference::Random random(1);

  for (int trial = 0; trial < 3000; ++trial) {
    const int bits = random.Below(58);
    const int64_t results = 1 + random.Below(int64_t{1} << bits);
    const int64_t length = 1 + random.Below(int64_t{1} << random.Below(59 - bits));
    const auto plan = Plan(trial % 2 == 0 ? kSumOfPositions : search,
                           SumInto(nullptr, results, length, random.Below(2) == 0), limits);

    int launches = 0;
    plan->Run(nullptr,
              [&](const KernelLaunch& launch) {
                EXPECT_GT(launch.cost, 0);
                EXPECT_LE(launch.cost, limits.slice_cost);
                EXPECT_LE(launch.blocks, limits.blocks);
                EXPECT_LE(launch.threads_x * launch.threads_y, unsigned{kBlockThreads});
                return ++launches < 20 ? absl::OkStatus() : absl::CancelledError();
              })
        .IgnoreError();
    ASSERT_GT(launches, 0);
    ASSERT_LE(plan->scratch_bytes(), limits.scratch_bytes) << results << " x " << length;
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
