#include "server/plan/planner.h"

#include <gtest/gtest.h>

#include "server/plan/iteration.h"
#include "server/plan/recipes.h"

namespace arrayd::plan {
namespace {

using model::DType;
using model::Op;

View Stored(const model::Dims& shape = {4, 4}, DType dtype = DType::kFloat32) {
  const auto node = std::make_shared<Node>(Origin{}, *model::DenseLayout(dtype, shape));
  node->Store(nullptr);
  return Whole(node);
}

View Apply(Op op, std::initializer_list<Source> sources) {
  return Whole(Elementwise({}, op, sources).value());
}

View Held(View view) {
  ++view.node->handles;
  return view;
}

Plan PlanFor(const View& root, Reason reason = Reason::kWanted) {
  return PlanKernel(*root.node, reason, Outputs::kAny);
}

std::string Steps(const View& root) { return ir::ToString(PlanFor(root).kernel.program); }

TEST(Planner, FusesAnExpressionAndComputesWhatItSharesOnce) {
  const View a = Stored();
  const View square = Apply(Op::kMultiply, {a, a});

  const View root = Apply(Op::kAdd, {Apply(Op::kExp, {square}), square});

  EXPECT_EQ(Steps(root), "load multiply exp add store");
}

TEST(Planner, AScalarsValueIsNoPartOfTheProgram) {
  const View a = Stored();

  const Plan first = PlanFor(Apply(Op::kAdd, {a, model::Scalar{1.5}}));
  const Plan second = PlanFor(Apply(Op::kAdd, {a, model::Scalar{-7.0}}));

  EXPECT_EQ(first.kernel.program, second.kernel.program);
  EXPECT_NE(first.kernel.scalars[0].bytes, second.kernel.scalars[0].bytes);
}

TEST(Planner, RoundsFloat16AfterEveryOp) {
  const View a = Stored({4}, DType::kFloat16);

  const View root = Apply(Op::kSqrt, {Apply(Op::kExp, {a})});

  EXPECT_EQ(Steps(root), "load float32 exp float16 float32 sqrt float16 store");
}

TEST(Planner, AFilledArrayIsAScalarThroughAnyView) {
  const View ones = Whole(*Fill({}, {1.0}, *model::DenseLayout(DType::kFloat32, {4})));

  EXPECT_EQ(Steps(Apply(Op::kAdd, {Stored(), ones})), "load scalar add store");
}

TEST(Planner, APendingValueThatIsBroadcastIsStoredFirst) {
  const View row = Apply(Op::kExp, {Stored({4})});

  const Plan plan = PlanFor(Apply(Op::kAdd, {Stored(), row}));

  ASSERT_EQ(plan.first.size(), 1);
  EXPECT_EQ(plan.first[0].node, row.node);
  EXPECT_EQ(plan.first[0].reason, Reason::kReadThroughView);
}

TEST(Planner, ALiveValueIsStoredOnlyWhenItIsNeededAgain) {
  const View live = Held(Apply(Op::kExp, {Stored()}));
  const View root = Apply(Op::kSqrt, {live});

  EXPECT_TRUE(PlanFor(root).kernel.also_stored.empty());
  live.node->times_computed = 1;
  EXPECT_EQ(PlanFor(root).kernel.also_stored, std::vector{live.node});
}

TEST(Planner, AFailedInputFailsTheRoot) {
  const View input = Apply(Op::kExp, {Stored()});
  const View root = Apply(Op::kSqrt, {Apply(Op::kAbs, {input})});

  input.node->Fail(absl::ResourceExhaustedError("exp: no room"));

  EXPECT_EQ(PlanFor(root).error.message(), "exp: no room");
}

TEST(Planner, CutsAWideExpressionIntoFewKernelsWithinTheLimits) {
  constexpr int kArrays = 120;
  View sum = Stored();
  for (int i = 1; i < kArrays; ++i) sum = Apply(Op::kAdd, {Stored(), sum});

  int kernel_count = 0;
  for (std::vector<NodePtr> todo = {sum.node}; !todo.empty();) {
    const Plan plan = PlanFor(Whole(todo.back()));
    for (const Task& task : plan.first) todo.push_back(task.node);
    if (!plan.first.empty()) continue;
    EXPECT_LT(plan.kernel.reads.size(), ir::kMaxOperands);
    ++kernel_count;
    todo.back()->Store(nullptr);
    todo.pop_back();
  }

  EXPECT_EQ(kernel_count, 5);
}

TEST(Node, AVeryLongChainIsFreedWithoutRecursion) {
  const View start = Stored({1});
  View end = start;
  for (int i = 0; i < 200'000; ++i) end = Apply(Op::kNegative, {end});

  end = {};

  EXPECT_TRUE(start.node->readers().empty());
}

TEST(Node, DependentsAreTheNearestValuesThatTheClientHolds) {
  const View source = Stored();
  const View nearest = Held(Apply(Op::kSqrt, {Apply(Op::kExp, {source})}));
  const View farther = Held(Apply(Op::kAbs, {nearest}));
  const View released = Apply(Op::kSin, {source});

  EXPECT_EQ(Dependents(*source.node), std::vector{nearest.node});
}

TEST(Iteration, AFoldFollowsMemoryButAPositionCountsInRows) {
  const model::Layout fortran =
      *model::DenseLayout(DType::kFloat32, {2, 3, 4}, model::Order::kFortran);

  const Iteration sum = ForFold(fortran, {1, 2}, ir::Fold::kSum);
  const Iteration argmax = ForFold(fortran, {0, 1, 2}, ir::Fold::kArgMax);

  EXPECT_EQ(sum.outer_to_inner, (model::Axes{0, 2, 1}));
  EXPECT_FALSE(sum.fold_is_inner);
  EXPECT_EQ(argmax.outer_to_inner, (model::Axes{0, 1, 2}));
  EXPECT_TRUE(argmax.fold_is_inner);
}

}  // namespace
}  // namespace arrayd::plan
