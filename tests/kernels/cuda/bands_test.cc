#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <optional>
#include <vector>

#include "kernels/cuda/bands/band_plan.h"
#include "kernels/cuda/compiler/compiler.h"
#include "tests/kernels/cuda/stand_in.h"
#include "tests/kernels/cuda/workloads.h"
#include "tests/kernels/device_fixture.h"

namespace arrayd::kernels::cuda {
namespace {

using model::DType;
using model::Op;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// The stages of a softmax over the rows of a matrix, with any fold in place of its sum.
struct Softmax {
  enum Array : uint8_t { kInput, kTop, kPowers, kTotal, kOutput, kArrays };
  using Addresses = std::array<std::byte*, kArrays>;

  int64_t BytesOf(int array) const {
    return rows * (array == kTop || array == kTotal ? 1 : length) * model::SizeOf(dtype);
  }

  // An array without an address is a temporary.
  Bands At(const Addresses& addresses) const {
    const int64_t size = model::SizeOf(dtype);
    Bands bands{.rank = 1, .temporaries = {0, size, length * size, size}};
    const auto add = [&](std::initializer_list<Array> arrays, std::initializer_list<Op> ops,
                         std::optional<Fold> fold) {
      Bands::Stage& stage = bands.stages.emplace_back();
      stage.arguments = {.shape = {rows, length}, .reduced_rank = fold ? 1 : 0};
      std::vector<Step>& steps = stage.program.steps;
      uint16_t operand = 0;
      for (const Array array : arrays) {
        const int64_t row_bytes = BytesOf(array) / rows;
        stage.arguments.operands.push_back(
            {addresses[array], {row_bytes, row_bytes > size ? size : 0}});
        if (addresses[array] == nullptr) stage.uses.push_back({operand, array});
        if (operand + 1U < arrays.size()) steps.push_back({.dtype = dtype, .args = {operand++}});
      }
      for (const Op op : ops) {
        const auto last = static_cast<uint16_t>(steps.size() - 1);
        steps.push_back(
            {Step::Kind::kApply, dtype, op, {op == Op::kExp ? last : uint16_t{0}, last}});
      }
      stage.program.stores = {{static_cast<uint16_t>(steps.size() - 1), operand}};
      stage.program.fold = fold;
    };
    add({kInput, kTop}, {}, Fold::kMax);
    add({kInput, kTop, kPowers}, {Op::kSubtract, Op::kExp}, {});
    add({kPowers, kTotal}, {}, total);
    add({kPowers, kTotal, kOutput}, {Op::kDivide}, {});
    return bands;
  }

  RoutinePlan PlanForH100() const {
    return PlanBands(At({std::bit_cast<std::byte*>(uintptr_t{256}), nullptr, nullptr, nullptr,
                         std::bit_cast<std::byte*>(uintptr_t{1} << 40)}),
                     LimitsFor(132, 8 << 20));
  }

  DType dtype = DType::kFloat32;
  int64_t rows = 0;
  int64_t length = 0;
  Fold total = Fold::kSum;
};

class RowsOnChip : public testing::Test {
 protected:
  Softmax::Addresses Load(const Softmax& softmax) {
    Finish(*stream_);
    buffers_.clear();
    Softmax::Addresses addresses;
    for (int i = 0; i < Softmax::kArrays; ++i) {
      addresses[i] = buffers_.emplace_back(*device_, softmax.BytesOf(i)).data();
    }
    Must(stream_->CopyToDevice(addresses[0],
                               RandomContents({softmax.dtype, softmax.BytesOf(0)}, 1)));
    return addresses;
  }

  // Reads an array, and wipes it for the next writer.
  std::vector<std::byte> Take(Softmax::Array array) {
    std::vector<std::byte> bytes = buffers_[array].Read(*stream_);
    Must(stream_->CopyToDevice(buffers_[array].data(), std::vector<std::byte>(bytes.size())));
    return bytes;
  }

  void ExpectTheBitsOfSeparateKernels(const Softmax& softmax) {
    SCOPED_TRACE(testing::Message() << softmax.rows << " x " << softmax.length);
    Softmax::Addresses addresses = Load(softmax);
    for (const Bands::Stage& stage : softmax.At(addresses).stages) {
      Must(stream_->Launch(stage.program, stage.arguments));
    }
    const std::vector<std::byte> totals = Take(Softmax::kTotal);
    const std::vector<std::byte> output = Take(Softmax::kOutput);

    addresses[Softmax::kTop] = addresses[Softmax::kPowers] = nullptr;
    Must(stream_->LaunchBands(softmax.At(addresses)));

    EXPECT_TRUE(Take(Softmax::kTotal) == totals);
    EXPECT_TRUE(Take(Softmax::kOutput) == output);
  }

  const StandIn stand_in_{Settings{{"GPUSIM_SM_COUNT", "1"}}};
  const std::unique_ptr<Device> device_ = Must(Open(SharingKernels()));
  std::deque<DeviceBuffer> buffers_;
  const std::unique_ptr<Stream> stream_ = Must(device_->OpenStream());
};

// On both sides of each length at which the order of combining changes.
TEST_F(RowsOnChip, HaveTheBitsOfSeparateKernelsAtAnyLength) {
  for (const int64_t length :
       {2,   8,    9,    16,   17,   33,   64,   100,  129,  256,  257,   512,
        513, 1000, 1025, 1537, 2048, 2049, 4096, 4097, 8192, 8193, 16383, 16384}) {
    ExpectTheBitsOfSeparateKernels({.rows = kMaxUntunedPoints / length + 3, .length = length});
  }
}

TEST_F(RowsOnChip, HaveTheBitsOfSeparateKernelsForOtherTypesAndFolds) {
  ExpectTheBitsOfSeparateKernels({DType::kFloat64, 7, 2500});
  ExpectTheBitsOfSeparateKernels({DType::kFloat32, 99, 101, Fold::kProduct});
  ExpectTheBitsOfSeparateKernels({DType::kFloat64, 19, 600, Fold::kProduct});
}

TEST_F(RowsOnChip, AreCutIntoSlices) {
  const Softmax softmax{.rows = 3001, .length = 1000};
  ExpectTheBitsOfSeparateKernels(softmax);

  EXPECT_EQ(std::ranges::count(
                stand_in_.launches(), true,
                [](const TracedCall& call) { return call.details.at("kernel") == "arrayd_bands"; }),
            2);
}

TEST_F(RowsOnChip, MoveTheirInputAndOutputOnceInWholeSectors) {
  for (const int64_t length : {64, 768, 4096}) {
    const Softmax softmax{.rows = 131, .length = length};
    const Softmax::Addresses all = Load(softmax);
    const GpusimCounters before = stand_in_.counters();

    Must(stream_->LaunchBands(softmax.At({all.front(), nullptr, nullptr, nullptr, all.back()})));

    Finish(*stream_);
    const GpusimCounters after = stand_in_.counters();
    EXPECT_EQ(after.launches - before.launches, 1U);
    EXPECT_EQ((after.sectors_loaded - before.sectors_loaded) * kSectorBytes, softmax.BytesOf(0));
    EXPECT_EQ((after.sectors_stored - before.sectors_stored) * kSectorBytes, softmax.BytesOf(0));
  }
}

TEST(RowsOnAnH100, AreOneLaunchUpToAGibibyte) {
  for (const Softmax softmax :
       {Softmax{.rows = 4096, .length = 4096}, Softmax{.rows = 65536, .length = 4096},
        Softmax{.rows = 16384, .length = 16384}}) {
    int launches = 0;
    Must(softmax.PlanForH100().run(nullptr, [&](const KernelLaunch& launch) {
      ++launches;
      EXPECT_GE(launch.blocks, 4096U);
      return absl::OkStatus();
    }));
    EXPECT_EQ(launches, 1);
  }
}

using BandMachineCode = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(Sm, BandMachineCode, testing::Values(75, 80, 90, 120),
                         testing::PrintToStringParamName());

// The longest rows that the limits allow, in packets and not, and a short one.
TEST_P(BandMachineCode, SpillsNoRegisters) {
  const Compiler compiler = Must(Compiler::Load(/*driver_major=*/13, GetParam()));
  for (const auto& [dtype, length] : {std::pair<DType, int64_t>(DType::kFloat32, 16384),
                                      {DType::kFloat32, 16383},
                                      {DType::kFloat64, 8191},
                                      {DType::kFloat32, 100}}) {
    SCOPED_TRACE(length);
    const std::string source = Softmax{dtype, 4096, length}.PlanForH100().sources[0];

    const std::string log = Must(compiler.Compile(source, {"--ptxas-options=-v"})).log;

    EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"));
    EXPECT_THAT(log, Not(ContainsRegex("[1-9][0-9]* bytes (spill|stack)|warning")));
  }
}

}  // namespace
}  // namespace arrayd::kernels::cuda
