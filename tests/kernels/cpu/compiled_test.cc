#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "kernels/cpu/compiled/code_cache.h"
#include "kernels/cpu/runtime/kernel.h"
#include "tests/kernels/device_fixture.h"

// Machine code against the interpreter, bit for bit, which the reference cannot judge for NaNs.
namespace arrayd::kernels::cpu {
namespace {

using model::Dims;
using model::DType;
using model::Op;
using Bytes = std::vector<std::byte>;
using enum model::DType;
using enum model::Op;

constexpr std::array kDTypes = {kBool, kInt32, kUInt32, kInt64, kUInt64, kFloat32, kFloat64};

bool IsFloat(DType dtype) { return dtype == kFloat32 || dtype == kFloat64; }

std::vector<Op> CompiledOps(DType dtype) {
  if (dtype == kBool) {
    return {kLogicalAnd, kLogicalOr, kLogicalXor, kLogicalNot, kBitwiseInvert, kWhere};
  }
  std::vector<Op> ops = {kAdd,   kSubtract, kMultiply, kNegative,  kMaximum, kMinimum,      kWhere,
                         kEqual, kNotEqual, kLess,     kLessEqual, kGreater, kGreaterEqual, kIsnan};
  if (IsFloat(dtype)) {
    ops.insert(ops.end(), {kDivide, kSqrt, kAbs, kFloor, kCeil, kTrunc, kRint});
  } else {
    ops.insert(ops.end(), {kBitwiseAnd, kBitwiseOr, kBitwiseXor, kBitwiseInvert});
  }
  if (dtype == kInt32 || dtype == kInt64) ops.push_back(kAbs);
  return ops;
}

// A random program of steps that all have instructions, and operands that machine code takes.
class Case {
 public:
  explicit Case(int seed) : random_(seed) {
    for (int outer = Below(4); outer > 0; --outer) arguments_.shape.push_back(1 + Below(3));
    arguments_.shape.push_back(Below(8) == 0 ? 380 + Below(200) : 3 + Below(40));
    far_apart_ = Below(6) == 0;
    for (int count = 1 + Below(3); count > 0; --count) dtypes_.push_back(Any(kDTypes));
    if (Below(2) == 0) dtypes_.push_back(kBool);

    Load(dtypes_[0]);
    Apply(dtypes_[0]);
    for (int count = Below(14); count > 0; --count) Apply(Any(dtypes_));
    const auto last = static_cast<uint16_t>(program_.steps.size() - 1);
    if (!far_apart_ && Below(4) == 0) {
      Fold(last);
      return;
    }
    Store(last);
    for (int count = Below(3); count > 0; --count) Store(Below(last));
  }

  const Program& program() const { return program_; }

  // All of the memory afterwards.
  Bytes Run(Schedule schedule, bool streams) const {
    Bytes memory = memory_;
    Arguments arguments = arguments_;
    for (size_t i = 0; i < offsets_.size(); ++i) arguments.operands[i].data = &memory[offsets_[i]];
    // Long enough to be compiled at once, and to be several tasks.
    schedule.picoseconds = 7 * CodeCache::kWorthCompilingPicoseconds / PointsOf(arguments);
    Share share(1);
    const std::atomic<bool> cancelled = false;
    RunKernel(schedule, arguments, {nullptr, share, cancelled, streams ? 1 << 24 : 1});
    return memory;
  }

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  template <class Range>
  Range::value_type Any(const Range& range) {
    return range[Below(range.size())];
  }

  // Often equal to another, a tie, a zero, or a NaN with a payload of its own.
  void Fill(std::byte* element, DType dtype) {
    uint64_t bits = random_();
    const int kind = Below(8);
    const double small = Below(9) == 0 ? -0.0 : (Below(17) - 8) / 2.0;
    if (kind < 4 && dtype == kFloat64) bits = std::bit_cast<uint64_t>(small);
    if (kind < 4 && dtype == kFloat32) bits = std::bit_cast<uint32_t>(static_cast<float>(small));
    if (kind < 4 && !IsFloat(dtype)) bits = dtype == kBool ? 0 : Below(5) - 2;
    if (kind == 4) bits |= dtype == kFloat32 ? 0xffULL << 23 : 0x7ffULL << 52;
    std::memcpy(element, &bits, model::SizeOf(dtype));
  }

  uint16_t AddOperand(DType dtype, const Dims& shape) {
    const int size = model::SizeOf(dtype);
    Dims strides(shape.size());
    int64_t span = far_apart_ ? kLineBytes + size * Below(3) : size;
    for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
      strides[axis] = shape[axis] == 1 ? 0 : span;
      span = span * shape[axis] + size * Below(2);
    }
    const size_t start = (memory_.size() + 7) / 8 * 8;
    const int margin = size * Below(16);
    memory_.resize(start + span + 2 * margin);
    for (size_t at = start; at < memory_.size(); at += size) Fill(&memory_[at], dtype);
    offsets_.push_back(start + margin);
    arguments_.operands.push_back({nullptr, strides});
    return offsets_.size() - 1;
  }

  uint16_t Add(const Step& step) {
    program_.steps.push_back(step);
    return program_.steps.size() - 1;
  }

  uint16_t Load(DType dtype) {
    Dims shape = arguments_.shape;
    for (int64_t& extent : shape) {
      if (!program_.steps.empty() && Below(5) == 0) extent = 1;
    }
    return Add({.dtype = dtype, .args = {AddOperand(dtype, shape)}});
  }

  uint16_t Value(DType dtype) {
    if (Below(6) == 0) {
      Fill(arguments_.scalars.emplace_back().bytes.data(), dtype);
      const auto index = static_cast<uint16_t>(arguments_.scalars.size() - 1);
      return Add({.kind = Step::Kind::kScalar, .dtype = dtype, .args = {index}});
    }
    const size_t count = program_.steps.size();
    const auto earlier = static_cast<uint16_t>(count - 1 - Below(std::min<size_t>(count, 6)));
    const DType from = program_.steps[earlier].dtype;
    if (Below(3) == 0 || (IsFloat(from) && model::IsInteger(dtype))) return Load(dtype);
    return from == dtype ? earlier
                         : Add({.kind = Step::Kind::kCast, .dtype = dtype, .args = {earlier}});
  }

  void Apply(DType loop) {
    const Op op = Any(CompiledOps(loop));
    Step step = {Step::Kind::kApply, model::ResultType(op, loop), op};
    for (int i = 0; i < model::Info(op).arity; ++i) {
      step.args[i] = Value(op == kWhere && i == 0 ? kBool : loop);
    }
    Add(step);
  }

  void Store(uint16_t step) {
    const DType dtype = program_.steps[step].dtype;
    program_.stores.push_back({step, AddOperand(dtype, arguments_.shape)});
    if (program_.stores.size() == 1 && dtype == dtypes_[0] && Below(2) == 0) {
      offsets_.back() = offsets_[0];
      arguments_.operands.back() = arguments_.operands[0];
    }
  }

  void Fold(uint16_t step) {
    Dims shape = arguments_.shape;
    program_.fold = Below(2) == 0 ? Fold::kSum : Fold::kMax;
    arguments_.reduced_rank = 1 + Below(shape.size());
    std::fill(shape.end() - arguments_.reduced_rank, shape.end(), 1);
    program_.stores.push_back({step, AddOperand(program_.steps[step].dtype, shape)});
  }

  std::mt19937_64 random_;
  std::vector<DType> dtypes_;
  bool far_apart_ = false;
  Program program_;
  Arguments arguments_;
  std::vector<size_t> offsets_;  // Of each operand in the memory.
  Bytes memory_;
};

class CpuMachineCode : public testing::Test {
 protected:
  void SetUp() override {
    if (SimdTargetName() != "AVX-512") GTEST_SKIP() << "only AVX-512 has machine code";
  }
};

Program Unary(Op op) {
  return {{{.dtype = kFloat64}, {Step::Kind::kApply, kFloat64, op}}, {{1, 1}}};
}

TEST_F(CpuMachineCode, GivesTheBitsOfTheInterpreterAndWritesNothingElse) {
  constexpr int kCases = 3000;
  int compiled = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    const Case trial(seed);
    Schedule schedule = *Must(ScheduleCache().Get(trial.program()));
    const bool streams = seed % 2 == 0;
    if (schedule.code == nullptr) continue;

    const Bytes actual = trial.Run(schedule, streams);
    ASSERT_TRUE(schedule.code->may_compile()) << ToString(trial.program());
    compiled += static_cast<int>(schedule.code->size());
    schedule.code = nullptr;

    ASSERT_TRUE(actual == trial.Run(schedule, streams))
        << "seed " << seed << ": " << ToString(trial.program());
  }
  EXPECT_GT(compiled, kCases * 3 / 4);
}

TEST_F(CpuMachineCode, IsMadeOnlyOnceAProgramHasDoneEnoughWork) {
  CodeCache cache(Unary(kNegative));
  const double part = CodeCache::kWorthCompilingPicoseconds * 0.6;

  EXPECT_EQ(cache.Get({}, part), nullptr);
  const auto code = cache.Get({}, part);

  EXPECT_NE(code, nullptr);
  EXPECT_EQ(cache.Get({}, 0), code);
}

TEST_F(CpuMachineCode, IsKeptForTheFewFormsUsedLast) {
  CodeCache cache(Unary(kNegative));
  const auto get = [&](uint64_t uniform) {
    return std::weak_ptr(cache.Get({.uniform = uniform}, CodeCache::kWorthCompilingPicoseconds));
  };
  const auto used = get(0);
  const auto unused = get(1);

  for (uint64_t form = 2; form < 3 * CodeCache::kMostForms; ++form) {
    get(form);
    get(0);
  }

  EXPECT_FALSE(used.expired());
  EXPECT_TRUE(unused.expired());
  EXPECT_EQ(cache.size(), CodeCache::kMostForms);
}

TEST_F(CpuMachineCode, IsNotMadeForBoolsAlone) {
  const Program negation = {{{.dtype = kBool}, {Step::Kind::kApply, kBool, kLogicalNot}}, {{1, 1}}};

  EXPECT_EQ(Must(ScheduleCache().Get(negation))->code, nullptr);
}

TEST_F(CpuMachineCode, IsNotTriedAgainForAStepWithoutInstructions) {
  CodeCache cache(Unary(kExp));

  EXPECT_EQ(cache.Get({}, CodeCache::kWorthCompilingPicoseconds), nullptr);

  EXPECT_FALSE(cache.may_compile());
}

TEST_F(CpuMachineCode, IsRefusedIfTheValuesOutnumberTheRegisters) {
  const auto sum_of = [](uint16_t terms) {
    Program program;
    for (uint16_t i = 0; i < terms; ++i) program.steps.push_back({.dtype = kFloat64, .args = {i}});
    for (uint16_t i = 0; i + 1 < terms; ++i) {
      const auto last = static_cast<uint16_t>(program.steps.size() - 1);
      program.steps.push_back({Step::Kind::kApply, kFloat64, kAdd, {i, last}});
    }
    program.stores = {{static_cast<uint16_t>(program.steps.size() - 1), terms}};
    return program;
  };
  const NestForm longest = {.lanes = 8, .rows = NestForm::Rows::kStreamed, .prefetches = true};

  EXPECT_NE(Compile(sum_of(31), longest), nullptr);
  EXPECT_EQ(Compile(sum_of(32), longest), nullptr);
}

TEST_F(CpuMachineCode, LeavesNoPageBothWritableAndExecutable) {
  const auto code = Compile(Unary(kNegative), {});
  ASSERT_NE(code, nullptr);

  std::ifstream maps("/proc/self/maps");
  int executable = 0;
  for (std::string line; std::getline(maps, line);) {
    EXPECT_EQ(line.find(" rwx"), std::string::npos) << line;
    executable += line.find(" r-xp 00000000 00:00 0 ") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(executable, 1);  // The kernel's vdso is one.
}

}  // namespace
}  // namespace arrayd::kernels::cpu
