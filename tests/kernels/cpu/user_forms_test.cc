#include <fmt/core.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "kernels/cpu/user/call.h"
#include "tests/functions/random_function.h"
#include "tests/functions/trial.h"
#include "tests/kernels/device_fixture.h"
#include "tests/reference/arithmetic.h"
#include "tests/reference/samples.h"

namespace arrayd::kernels::cpu::user {
namespace {

using model::DType;
using model::Op;
using Kind = ir::Statement::Kind;
using Role = ir::Variable::Role;
using Width = Form::Width;

// The interpreter, and then each width of machine code that this processor has.
std::vector<Form> Engines() {
  std::vector<Form> forms = {{Form::Target::kLoops}};
  if (SimdTargetName() == "baseline") return forms;
  for (const Width width : {Width::kOneElement, Width::kOneVector, Width::kManyVectors}) {
    forms.push_back(
        {SimdTargetName() == "AVX2" ? Form::Target::kAvx2 : Form::Target::kAvx512, width});
  }
  return forms;
}

FunctionTrial::Outcome RunIn(const Form& engine, const FunctionTrial& trial) {
  return trial.Run(TestDevice(), [&](const UserKernel& work) {
    Form form = FormFor(work);
    form.target = engine.target;
    form.width = engine.width;
    Share share(1);
    const std::atomic<bool> cancelled = false;
    const Crew crew{nullptr, share, cancelled};
    const std::shared_ptr<const Prepared> prepared = FindOrPrepare(work.function, form, crew);
    EXPECT_EQ(prepared->is_machine_code, form.target != Form::Target::kLoops);
    RunCall(work, form, prepared, crew);
  });
}

// Empty if every engine agrees with the reference, and with the others to the bit.
std::string Compare(const FunctionTrial& trial) {
  const std::vector<Form> engines = Engines();
  const FunctionTrial::Outcome interpreted = RunIn(engines[0], trial);
  std::string wrong = trial.Check(interpreted);
  for (size_t i = 1; i < engines.size() && wrong.empty(); ++i) {
    const FunctionTrial::Outcome outcome = RunIn(engines[i], trial);
    if (outcome.results == interpreted.results && outcome.fault == interpreted.fault) continue;
    wrong = trial.Check(outcome);
    if (wrong.empty() && (outcome.fault == 0 || interpreted.fault == 0)) wrong = "the bits differ";
    if (!wrong.empty()) return fmt::format("in engine {}, {}", i, wrong);
  }
  return wrong;
}

void CompareRandom(int seeds, const ir::FunctionStyle& style, int64_t most_steps = 20'000) {
  const std::vector<reference::Shape> shapes = {{70}, {3, 11}, {1}, {128}, {5}};
  for (int seed = 1000; seed < 1000 + seeds; ++seed) {
    const auto function = Must(ir::Verify(ir::RandomFunction(seed, style)));
    FunctionTrial trial(function, shapes[seed % shapes.size()], seed);
    trial.most_steps = most_steps;

    ASSERT_EQ(Compare(trial), "") << "seed " << seed << "\n" << ir::ToString(function->function());
  }
}

TEST(CpuUserForms, AgreeInAnyDType) { CompareRandom(300, {.inexact_ops = true}); }

TEST(CpuUserForms, AgreeWhenValuesOutnumberRegisters) {
  CompareRandom(60,
                {.statements = 300, .dtypes = {DType::kFloat64, DType::kInt32, DType::kUInt64}});
}

TEST(CpuUserForms, AgreeOnFaults) { CompareRandom(150, {.faults = true}, 5000); }

TEST(CpuUserForms, AgreeWhenTheyCountEachElementsSteps) {
  CompareRandom(150, {.dtypes = {DType::kFloat32}}, 1500);
}

// Its statements, so many times over.
ir::Function Repeated(ir::Function function, int64_t turns) {
  const auto add = [&](Role role, DType dtype, int64_t value = 0) {
    function.variables.push_back({role, dtype});
    std::memcpy(function.variables.back().value.bytes.data(), &value, sizeof(value));
    return static_cast<int>(function.variables.size()) - 1;
  };
  const int count = add(Role::kLocal, DType::kInt64);
  const int ends = add(Role::kLocal, DType::kBool);
  function.statements.insert(function.statements.begin(), ir::Statement{Kind::kLoop});
  function.statements.insert(
      function.statements.end(),
      {{Kind::kApply, Op::kAdd, count, {count, add(Role::kConstant, DType::kInt64, 1)}},
       {Kind::kApply, Op::kEqual, ends, {count, add(Role::kConstant, DType::kInt64, turns)}},
       {.kind = Kind::kIf, .inputs = {ends}},
       {.kind = Kind::kLeave, .source = 1},
       {Kind::kEnd},
       {Kind::kEnd}});
  return function;
}

// The reference would take too long over these.
TEST(CpuUserForms, AgreeAcrossPauses) {
  int ended = 0;
  for (int seed = 0; seed < 30; ++seed) {
    const ir::Function function =
        ir::RandomFunction(seed, {.statements = 80, .dtypes = {DType::kFloat32}});
    FunctionTrial trial(Must(ir::Verify(Repeated(function, 300))), {70}, seed);
    trial.most_steps = int64_t{1} << 40;

    const FunctionTrial::Outcome interpreted = RunIn({}, trial);

    ended += interpreted.fault == 0 ? 1 : 0;
    for (const Form& engine : Engines()) {
      ASSERT_TRUE(RunIn(engine, trial).results == interpreted.results) << "seed " << seed;
    }
  }
  EXPECT_GT(ended, 20);
}

ir::Function OneStatement(ir::Statement statement, const std::vector<DType>& inputs, DType result) {
  ir::Function function{.labels = {"one statement"}};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    function.parameters.push_back({inputs[i]});
    function.variables.push_back({Role::kArgument, inputs[i], i});
    statement.inputs.push_back(i);
  }
  statement.target = static_cast<int>(inputs.size());
  function.variables.push_back({.dtype = result});
  function.statements = {statement};
  function.results = {statement.target};
  return function;
}

std::string CompareOnSamples(const ir::Function& function) {
  const reference::Shape shape = {130};
  FunctionTrial trial(Must(ir::Verify(function)), shape, 0);
  for (int i = 0; i < std::ssize(function.parameters); ++i) {
    trial.Pass(i, reference::Samples(function.parameters[i].dtype, shape, i));
  }
  return Compare(trial);
}

TEST(CpuUserForms, AgreeOnEveryOp) {
  for (const model::OpInfo& info : model::kOps) {
    for (const model::DTypeInfo& each : model::kDTypes) {
      const DType loop = each.dtype;
      if (!model::HasLoop(info.op, loop) || model::WorkingType(info.op, loop) != loop) continue;
      std::vector inputs(info.arity, loop);
      if (info.op == Op::kWhere) inputs[0] = DType::kBool;
      const DType result = model::ResultType(info.op, loop);

      EXPECT_EQ(CompareOnSamples(OneStatement({Kind::kApply, info.op}, inputs, result)), "")
          << info.name << " of " << each.name;
    }
  }
}

TEST(CpuUserForms, AgreeOnEveryCast) {
  for (const model::DTypeInfo& from : model::kDTypes) {
    for (const model::DTypeInfo& to : model::kDTypes) {
      EXPECT_EQ(CompareOnSamples(OneStatement({Kind::kMove}, {from.dtype}, to.dtype)), "")
          << from.name << " to " << to.name;
    }
  }
}

TEST(CpuUserForms, AgreeWhereAConstantChoosesTheInstructions) {
  const std::vector<int64_t> numbers = {-1, 0, 1, 2, 3, 7, 10, 32, 64, INT32_MAX, INT64_MAX};
  for (const Op op : {Op::kDivide, Op::kFloorDivide, Op::kRemainder, Op::kPow,
                      Op::kBitwiseLeftShift, Op::kBitwiseRightShift}) {
    for (const model::DTypeInfo& each : model::kDTypes) {
      const DType loop = each.dtype;
      if (!model::HasLoop(op, loop) || model::WorkingType(op, loop) != loop) continue;
      for (const int64_t number : numbers) {
        ir::Function function = OneStatement({Kind::kApply, op}, {loop, loop}, loop);
        function.variables[1].role = Role::kConstant;
        reference::Encode(reference::Cast(reference::FromInteger(DType::kInt64, number), loop),
                          function.variables[1].value.bytes.data());

        EXPECT_EQ(CompareOnSamples(function), "")
            << model::Info(op).name << " of " << each.name << " and " << number;
      }
    }
  }
}

}  // namespace
}  // namespace arrayd::kernels::cpu::user
