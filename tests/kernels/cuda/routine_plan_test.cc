#include "kernels/cuda/routine_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <future>
#include <numeric>
#include <set>
#include <vector>

#include "kernels/cuda/compiler.h"
#include "kernels/cuda/skeleton/routine_parameters.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;
using Numbers = std::vector<int64_t>;

constexpr int64_t kSize = sizeof(int64_t);

using RoutineMachineCode = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Sm, RoutineMachineCode, testing::Values(75, 80, 90, 120),
                         testing::PrintToStringParamName());

TEST_P(RoutineMachineCode, OfEverySkeletonSpillsNoRegisters) {
  const Compiler compiler = Must(Compiler::Load(/*driver_major=*/13, GetParam()));
  const Operand matrix{nullptr, {16, 16}};
  std::set<std::string> sources;
  for (const Routine& routine : std::initializer_list<Routine>{
           Scatter{{.dtype = DType::kComplex128, .count = 2, .listed = {nullptr, {16}}}},
           Scan{.fold = Fold::kProduct, .dtype = DType::kComplex128},
           Nonzero{.length = 1, .count = 1},
           Matmul{.dtype = DType::kComplex128, .a = matrix, .b = matrix}}) {
    const RoutinePlan plan = PlanRoutine(routine, LimitsFor(132, 8 << 20));
    sources.insert(plan.sources.begin(), plan.sources.end());
  }

  ASSERT_EQ(sources.size(), 7U);
  for (const std::string& source : sources) {
    const std::string log = Must(compiler.Compile(source, {"--ptxas-options=-v"})).log;

    EXPECT_THAT(
        log, testing::HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"))
        << source;
    EXPECT_THAT(log, testing::Not(testing::HasSubstr("warning"))) << source;
  }
}

// A GPU of one multiprocessor with little scratch memory, so that small routines take many
// launches.
class SmallGpu : public testing::Test {
 protected:
  static Options WithLittleScratch() {
    Options options = SharingKernels();
    options.scratch_bytes = 8 << 10;
    return options;
  }

  const DeviceBuffer& Upload(const Numbers& numbers) {
    const auto& buffer = *buffers_.emplace_back(
        std::make_unique<DeviceBuffer>(*device_, std::ssize(numbers) * kSize));
    Must(stream_->CopyToDevice(buffer.data(), std::as_bytes(std::span(numbers))));
    return buffer;
  }

  Numbers Download(const DeviceBuffer& buffer) {
    const std::vector<std::byte> bytes = buffer.Read(*stream_);
    Numbers numbers(bytes.size() / kSize);
    std::memcpy(numbers.data(), bytes.data(), bytes.size());
    return numbers;
  }

  Numbers RandomNumbers(int64_t count, int64_t bound) {
    Numbers numbers(count);
    for (int64_t& number : numbers) number = random_.Below(bound);
    return numbers;
  }

  reference::Random random_{1};
  const StandIn stand_in_{Settings{{"GPUSIM_SM_COUNT", "1"}}};
  const std::unique_ptr<Device> device_ = Must(Open(WithLittleScratch()));
  std::vector<std::unique_ptr<DeviceBuffer>> buffers_;
  const std::unique_ptr<Stream> stream_ = Must(device_->OpenStream());
};

TEST_F(SmallGpu, LetsTheLastDuplicateWinAcrossChunksOfRows) {
  constexpr int64_t kRows = 3500;
  Numbers offsets = RandomNumbers(kRows, 900);
  Numbers values(kRows);
  std::iota(values.begin(), values.end(), 1);
  Numbers expected(900);
  const DeviceBuffer& target = Upload(expected);
  for (int64_t i = 0; i < kRows; ++i) {
    expected[offsets[i]] = values[i];
    offsets[i] *= kSize;
  }

  Must(stream_->Run(Scatter{{.dtype = DType::kInt64,
                             .offsets = Upload(offsets).data(),
                             .count = kRows,
                             .indexed = {target.data()},
                             .listed = {Upload(values).data(), {kSize}}}}));

  EXPECT_EQ(Download(target), expected);
  EXPECT_EQ(stand_in_.counters().launches, 4U * 3);
}

TEST_F(SmallGpu, CarriesEachSquareOfAProductThroughItsDepth) {
  constexpr int64_t kRows = 66;
  constexpr int64_t kDepth = 2050;
  const Numbers a = RandomNumbers(kRows * kDepth, 100);
  const Numbers b = RandomNumbers(kDepth, 100);
  Numbers expected(kRows);
  const DeviceBuffer& c = Upload(expected);
  for (int64_t i = 0; i < kRows; ++i) {
    expected[i] = std::inner_product(b.begin(), b.end(), a.begin() + i * kDepth, int64_t{0});
  }

  Must(stream_->Run(Matmul{.dtype = DType::kInt64,
                           .rows = kRows,
                           .depth = kDepth,
                           .a = {Upload(a).data(), {kDepth * kSize, kSize}},
                           .b = {Upload(b).data(), {kSize, 0}},
                           .c = c.data()}));

  EXPECT_EQ(Download(c), expected);
  EXPECT_EQ(stand_in_.counters().launches, 2U * 3);
}

TEST_F(SmallGpu, LetsAnEndlessProductBeCancelled) {
  const Operand repeated{Upload({1}).data(), {0, 0}};
  const Matmul endless{.dtype = DType::kInt64,
                       .depth = int64_t{1} << 58,
                       .a = repeated,
                       .b = repeated,
                       .c = Upload({0}).data()};
  std::future<absl::Status> ran =
      std::async(std::launch::async, [&] { return stream_->Run(endless); });
  while (stand_in_.counters().launches == 0 &&
         ran.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
  }

  stream_->Cancel();

  EXPECT_TRUE(ran.get().ok());
  Finish(*stream_);
  EXPECT_GT(stand_in_.counters().launches, 0U);
}

TEST_F(SmallGpu, ScansWithWholeSectors) {
  for (const auto& [outer, length, inner] :
       {std::array<int64_t, 3>{1, 20'000, 1}, {1, 300, 64}, {2, 3000, 4}}) {
    Numbers numbers = RandomNumbers(outer * length * inner, 100);
    const DeviceBuffer& target = Upload(numbers);
    const Scan scan{Fold::kSum, DType::kInt64,          outer,        length,
                    inner,      Upload(numbers).data(), target.data()};
    for (int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (i / inner % length > 0) numbers[i] += numbers[i - inner];
    }

    Must(stream_->Run(scan));

    EXPECT_TRUE(Download(target) == numbers) << length;
  }
  const GpusimCounters counters = stand_in_.counters();
  EXPECT_LE((counters.sectors_loaded + counters.sectors_stored) * 32,
            1.1 * (counters.bytes_loaded + counters.bytes_stored));
}

TEST(RoutinePlans, KeepTheTotalsOfAnyScanWithinTheirScratchMemory) {
  reference::Random random(1);
  const auto size = [&] { return 1 + random.Below(int64_t{1} << random.Below(19)); };
  for (int trial = 0; trial < 3000; ++trial) {
    const Scan scan{.outer = size(), .length = size(), .inner = size()};
    const RoutinePlan plan = PlanRoutine(scan, LimitsFor(132, 8 << 20));

    plan.run(nullptr,
             [&](const KernelLaunch& launch) {
               const auto& work = *static_cast<const ScanWork*>(launch.work);
               const int64_t totals = work.stores_totals * work.columns * work.segments.divisor;
               EXPECT_LE(totals * kSize, plan.scratch_bytes);
               EXPECT_LE(work.groups * work.team * work.width, Field{kBlockThreads});
               return absl::CancelledError();
             })
        .IgnoreError();
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
