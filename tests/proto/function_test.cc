#include "proto/codec/function.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "proto/ir/call.h"
#include "proto/ir/fault.h"
#include "proto/ir/straight.h"
#include "proto/model/error.h"
#include "tests/functions/random_function.h"
#include "tests/functions/trial.h"

namespace arrayd::ir {
namespace {

using model::DType;
using model::Op;
using testing::HasSubstr;
using Kind = Statement::Kind;
using Role = Variable::Role;

// Adds table[i] to its result for as long as that is zero.
Function Sample() {
  return {.parameters = {{DType::kInt64}, {DType::kFloat32, 1}},
          .variables = {{Role::kArgument, DType::kInt64},
                        {.dtype = DType::kFloat32},
                        {.dtype = DType::kFloat32},
                        {.dtype = DType::kBool},
                        {Role::kExtent, DType::kInt64, 1}},
          .statements = {{.kind = Kind::kLoop, .label = 1},
                         {Kind::kGather, {}, 1, {0}, 1, 2},
                         {Kind::kApply, Op::kAdd, 2, {2, 1}},
                         {Kind::kMove, {}, 3, {2}},
                         {.kind = Kind::kIf, .inputs = {3}},
                         {.kind = Kind::kLeave, .source = 1},
                         {Kind::kElse},
                         {Kind::kEnd},
                         {Kind::kEnd}},
          .results = {2},
          .labels = {"sample", "line 1", "line\n2"}};
}

TEST(Verifier, FindsTheScopesAndCountsTheSteps) {
  const auto verified = *Verify(Sample());

  EXPECT_EQ(verified->end_of(0), 8);
  EXPECT_EQ(verified->else_of(4), 6);
  EXPECT_EQ(verified->end_of(4), 7);
  EXPECT_EQ(verified->end_of(6), 7);
  EXPECT_EQ(verified->opener_of(5), 0);
  EXPECT_EQ(verified->opener_of(7), 4);
  EXPECT_EQ(verified->steps_of_turn(0), 4 + 4 + 1 + 1 + 1 + 1);
  EXPECT_EQ(verified->steps_outside_loops(), 0);
}

TEST(Verifier, NamesWhatIsWrong) {
  const auto nest = [](Function& f) {
    f.statements.insert(f.statements.begin(), kMaxNesting - 1, {Kind::kBlock});
  };
  const std::vector<std::pair<std::function<void(Function&)>, std::string>> faults = {
      {[](Function& f) { f.statements.resize(4097); }, "4097 statements, but the limit is 4096"},
      {[](Function& f) { f.variables.resize(4097); }, "4097 variables, but the limit is 4096"},
      {[](Function& f) { f.parameters.resize(33); }, "33 parameters, but the limit is 32"},
      {[](Function& f) { f.results.resize(9); }, "9 results, but the limit is 8"},
      {[](Function& f) { f.labels[0].resize(513); }, "513 bytes in a label"},
      {nest, "33 scopes within each other, but the limit is 32"},
      {[](Function& f) { f.parameters[1].whole_rank = -1; }, "axes in a whole array"},
      {[](Function& f) { f.results.clear(); }, "no result"},
      {[](Function& f) { f.labels.clear(); }, "no label"},
      {[](Function& f) { f.results = {5}; }, "there is no variable 5"},
      {[](Function& f) { f.variables[0].parameter = 1; }, "a whole parameter has no one element"},
      {[](Function& f) { f.variables[0].parameter = 2; }, "there is no parameter 2"},
      {[](Function& f) { f.variables[0].dtype = DType::kInt8; }, "must be int64, not int8"},
      {[](Function& f) { f.variables[4].axis = 1; }, "variable 4: there is no axis 1"},
      {[](Function& f) { f.statements[0].label = 3; }, "there is no label 3"},
      {[](Function& f) { f.statements[1].source = 0; }, "parameter 0 is not whole"},
      {[](Function& f) { f.statements[1].inputs = {0, 0}; }, "2 inputs, but takes 1"},
      {[](Function& f) { f.statements[1].inputs = {1}; }, "an index must be int64"},
      {[](Function& f) { f.statements[1].target = 3; }, "the target must be float32"},
      {[](Function& f) { f.statements[2].inputs = {0, 1}; }, "an input must be float32"},
      {[](Function& f) { f.statements[2].op = Op::kGcd; }, "gcd does not compute in float32"},
      {[](Function& f) { f.statements[2].op = Op::kLess; }, "the target must be bool"},
      {[](Function& f) { f.statements[3].target = 4; }, "variable 4 cannot be assigned"},
      {[](Function& f) { f.statements[4].inputs = {1}; }, "a condition must be bool"},
      {[](Function& f) { f.statements[5].source = 2; }, "there is no open scope 2"},
      {[](Function& f) { f.statements[7] = {Kind::kElse}; }, "statement 7: this else has no if"},
      {[](Function& f) { f.statements.pop_back(); }, "statement 0: its scope has no end"},
      {[](Function& f) { f.statements.push_back({Kind::kEnd}); }, "there is no open scope 0"},
  };
  for (const auto& [spoil, message] : faults) {
    Function function = Sample();
    spoil(function);

    EXPECT_THAT(std::string(Verify(function).status().message()), HasSubstr(message));
  }
}

TEST(Verifier, TheKeyHasTheConstantsButNotTheLabels) {
  Function function = Sample();
  function.variables[4] = {Role::kConstant, DType::kInt64};
  const std::string key = (*Verify(function))->key();

  function.labels[1] = "elsewhere";
  EXPECT_EQ((*Verify(function))->key(), key);
  function.variables[4].value.bytes[7] = std::byte{1};
  EXPECT_NE((*Verify(function))->key(), key);
}

TEST(FunctionCodec, AFunctionComesBackTheSame) {
  for (int seed = 0; seed < 50; ++seed) {
    const Function function = RandomFunction(seed, {.inexact_ops = true, .faults = true});

    EXPECT_EQ(ToString(*codec::DecodeFunction(codec::EncodeFunction(function))),
              ToString(function));
  }
  EXPECT_EQ(codec::DecodeFunction(codec::EncodeFunction(Sample()))->labels, Sample().labels);
}

TEST(FunctionCodec, RefusesWhatIsNoFunction) {
  const auto refusal = [](const std::string& bytes) {
    return std::string(codec::DecodeFunction(bytes).status().message());
  };

  EXPECT_THAT(refusal("\xff"), HasSubstr("not a serialized KernelFunction"));
  EXPECT_THAT(refusal(std::string(kMaxFunctionBytes + 1, 'x')), HasSubstr("the limit is 262144"));
  EXPECT_THAT(refusal("\x0a\x02\x08\x63"), HasSubstr("unknown dtype 99"));
  EXPECT_THAT(refusal("\x1a\x04\x08\x02\x10\x7f"), HasSubstr("unknown elementwise op 127"));
  EXPECT_THAT(refusal("\x12\x04\x08\x02\x10\x05"), HasSubstr("int64 has 8 bytes, not 0"));
}

TEST(Fault, NamesThePlaceAndTheCause) {
  const std::vector<model::Dims> shapes = {{}, {10}};
  const auto describe = [&](uint64_t word) { return DescribeFault(Sample(), word, shapes, 1000); };

  EXPECT_EQ(model::KindOf(describe(FaultWord(1, 0, -11))), model::ErrorKind::kIndex);
  EXPECT_EQ(describe(FaultWord(1, 0, -11)).message(),
            "line 2: index -11 is out of bounds for axis 0 with size 10");
  EXPECT_THAT(std::string(describe(FaultWord(1, 0, INT64_MAX)).message()),
              HasSubstr("index beyond"));
  EXPECT_THAT(std::string(describe(FaultWord(0)).message()),
              HasSubstr("line 1: this loop did not end within the limit of 1000 steps"));
}

TEST(InferCall, ResultsFollowTheOperandsThatBroadcast) {
  const model::Layout indices = *model::DenseLayout(DType::kInt64, {2, 3}, model::Order::kFortran);
  const model::Layout table = *model::DenseLayout(DType::kFloat32, {7});
  const auto infer = [](const model::Layout& first, const model::Layout& second) {
    return InferCall(Sample(), std::array<model::Argument, 2>{{{&first}, {&second}}});
  };

  EXPECT_EQ(infer(indices, table)->results[0], (model::Layout{DType::kFloat32, {2, 3}, {4, 8}}));
  EXPECT_EQ(infer(table, table).status().message(), "operand 0: must be int64, not float32");
  EXPECT_EQ(infer(indices, {DType::kFloat32}).status().message(),
            "operand 1: must have 1 axes, not 0");
}

TEST(Straighten, GivesTheSameResultsWithoutBranches) {
  int straightened = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const auto verified = *Verify(RandomFunction(seed, {.loops_and_gathers = false}));
    const std::optional<Function> straight = Straighten(*verified);
    if (!straight) continue;
    ++straightened;
    ASSERT_TRUE(std::ranges::all_of(straight->statements, &Statement::assigns));
    ASSERT_TRUE(Verify(*straight).ok());

    const kernels::FunctionTrial trial(verified, {20}, seed);
    const auto expected = trial.Expected(verified->function());
    const auto actual = trial.Expected(*straight);
    for (size_t i = 0; i < expected.size(); ++i) {
      for (size_t j = 0; j < expected[i].results.size() && expected[i].is_certain; ++j) {
        const reference::Value& value = actual[i].results[j];
        // The reference is unsure of a choice if it is unsure of either side.
        if (value.leeway == reference::Leeway::kAnything) continue;
        ASSERT_TRUE(Accepts(expected[i].results[j], value)) << "seed " << seed;
      }
    }
  }
  EXPECT_GT(straightened, 200);
}

TEST(Straighten, LeavesWhatMayFail) { EXPECT_FALSE(Straighten(**Verify(Sample()))); }

}  // namespace
}  // namespace arrayd::ir
