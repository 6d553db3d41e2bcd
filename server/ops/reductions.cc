#include "server/ops/reductions.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/plan/recipes.h"

namespace arrayd::ops {
namespace {

using ir::Fold;
using model::DType;
using model::Layout;
using model::Op;
using model::ReduceOp;
using plan::NodePtr;
using plan::View;
using plan::Whole;

// A sum of fewer elements costs too little to be worth remembering.
constexpr int64_t kMinSharedSum = 1 << 14;
constexpr int64_t kMinCountedMask = 1 << 14;

// The steps of one reduction, over one set of axes.
class Reducer {
 public:
  Reducer(engine::Step& step, plan::Origin origin, model::Axes axes)
      : step_(step), origin_(origin), axes_(std::move(axes)) {}

  // `source` cast to `dtype` and folded, into an array shaped and ordered `like`. As in NumPy,
  // float16 is folded as float32 and rounded at the end.
  absl::StatusOr<NodePtr> Folded(const View& source, DType dtype, Fold fold, const Layout& like) {
    const bool finds_position = fold == Fold::kArgMin || fold == Fold::kArgMax;
    const DType working = model::ArithmeticType(dtype);
    ARRAYD_ASSIGN_OR_RETURN(const Layout layout,
                            Retyped(like, finds_position ? DType::kInt64 : working));
    NodePtr result;
    if (source.layout.size() == 0) {
      ARRAYD_ASSIGN_OR_RETURN(result, plan::Fill(origin_, {fold == Fold::kProduct}, layout));
      if (!source.node->error().ok()) result->Fail(source.node->error());
    } else {
      ARRAYD_ASSIGN_OR_RETURN(Layout elements, model::DenseLayout(working, source.layout.shape));
      const auto value = std::make_shared<plan::Node>(origin_, std::move(elements));
      value->Read(source, dtype);
      result = std::make_shared<plan::Node>(origin_, layout, plan::Node::Recipe::kFold);
      result->ReadFolded(value, {fold, plan::ForFold(source.layout, axes_, fold),
                                 SpreadStrides(layout, source.layout.rank())});
      step_.Fold(result);
    }
    return finds_position ? result : Converted(result, dtype);
  }

  // The sum over the count less `ddof`, in `like`'s layout.
  absl::StatusOr<NodePtr> Mean(const View& source, DType dtype, double ddof, const Layout& like) {
    ARRAYD_ASSIGN_OR_RETURN(const View sum, Sum(source, dtype, like));
    double count = 1;
    for (const int axis : axes_) count *= static_cast<double>(source.layout.shape[axis]);
    model::Scalar divisor{std::max(count - ddof, 0.0), DType::kFloat64};
    // NumPy divides in float64, which rounds to the same float32 for a count that float32 holds.
    if (dtype == DType::kFloat32 && like.dtype == dtype && ddof == 0 && count <= 1 << 24) {
      divisor.dtype = dtype;
    }
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr mean,
                            plan::Elementwise(origin_, Op::kDivide, {sum, divisor}));
    return Arranged(mean, like);
  }

  // Two passes, as in NumPy: one pass loses accuracy where the mean is large.
  absl::StatusOr<NodePtr> Variance(const View& source, const model::action::Reduce& reduce,
                                   const model::ReduceTyping& typing) {
    model::Dims kept = source.layout.shape;
    for (const int axis : axes_) kept[axis] = 1;
    ARRAYD_ASSIGN_OR_RETURN(
        const Layout mean_layout,
        model::DenseLayout(typing.accumulator, kept, plan::ForStore(source.layout).outer_to_inner));
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr mean, Mean(source, typing.accumulator, 0, mean_layout));
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr deviation,
                            plan::Elementwise(origin_, Op::kSubtract, {source, Whole(mean)}));
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr square, SquaredMagnitude(Whole(deviation)));
    return Mean(Whole(square), typing.result.dtype, reduce.ddof, typing.result);
  }

  NodePtr Arranged(const NodePtr& node, const Layout& layout) const {
    return node->layout() == layout ? node : plan::Copy(origin_, Whole(node), layout);
  }

 private:
  // In the shape of `like`. A mean and a variance of the same elements share it, so it must never
  // reach the client, who could write to it.
  absl::StatusOr<View> Sum(const View& source, DType dtype, const Layout& like) {
    plan::Node& buffer = *source.node;
    const bool shares = source.layout.size() >= kMinSharedSum && !buffer.mapped;
    if (const plan::KnownSum* known = shares ? buffer.known_sum.get() : nullptr) {
      const NodePtr sum = known->sum.lock();
      if (sum != nullptr && sum->error().ok() && known->source == source.layout &&
          known->axes == axes_ && known->dtype == dtype) {
        return View{sum, {dtype, like.shape, StridesLike(sum->layout(), like)}};
      }
    }
    ARRAYD_ASSIGN_OR_RETURN(const NodePtr sum, Folded(source, dtype, Fold::kSum, like));
    if (shares) {
      buffer.known_sum =
          std::make_unique<plan::KnownSum>(plan::KnownSum{source.layout, axes_, dtype, sum});
    }
    return Whole(sum);
  }

  // The strides of `layout` for a shape that differs from its own only in axes of length 1.
  static model::Dims StridesLike(const Layout& layout, const Layout& like) {
    if (layout.shape == like.shape) return layout.strides;
    model::Dims strides;
    int next = 0;
    for (const int64_t extent : like.shape) {
      while (extent > 1 && layout.shape[next] == 1) ++next;
      strides.push_back(extent > 1 ? layout.strides[next++] : 0);
    }
    return strides;
  }

  static absl::StatusOr<Layout> Retyped(const Layout& layout, DType dtype) {
    if (layout.dtype == dtype) return layout;
    return model::InferCopy(layout, {.dtype = dtype});
  }

  absl::StatusOr<NodePtr> Converted(const NodePtr& node, DType dtype) const {
    ARRAYD_ASSIGN_OR_RETURN(const Layout layout, Retyped(node->layout(), dtype));
    return Arranged(node, layout);
  }

  absl::StatusOr<NodePtr> SquaredMagnitude(const View& x) const {
    if (model::KindOf(x.layout.dtype) != model::Kind::kComplex) {
      return plan::Elementwise(origin_, Op::kMultiply, {x, x});
    }
    ARRAYD_ASSIGN_OR_RETURN(NodePtr real, plan::Elementwise(origin_, Op::kReal, {x}));
    ARRAYD_ASSIGN_OR_RETURN(NodePtr imag, plan::Elementwise(origin_, Op::kImag, {x}));
    ARRAYD_ASSIGN_OR_RETURN(real, SquaredMagnitude(Whole(real)));
    ARRAYD_ASSIGN_OR_RETURN(imag, SquaredMagnitude(Whole(imag)));
    return plan::Elementwise(origin_, Op::kAdd, {Whole(real), Whole(imag)});
  }

  // The result's strides over the source's axes.
  model::Dims SpreadStrides(const Layout& result, int source_rank) const {
    const bool keepdims = result.rank() == source_rank;
    model::Dims strides;
    int next = 0;
    for (int axis = 0; axis < source_rank; ++axis) {
      const bool reduced = std::ranges::binary_search(axes_, axis);
      strides.push_back(reduced ? 0 : result.strides[next]);
      if (!reduced || keepdims) ++next;
    }
    return strides;
  }

  engine::Step& step_;
  const plan::Origin origin_;
  const model::Axes axes_;
};

// A routine counts bytes several times as fast as a fold widens and adds them.
bool IsCountOfStoredMask(const View& source, const model::ReduceTyping& typing) {
  return source.layout.dtype == DType::kBool && typing.result.dtype == DType::kInt64 &&
         typing.result.size() == 1 && source.layout.size() >= kMinCountedMask &&
         !source.node->pending() && !source.node->mapped && model::IsCContiguous(source.layout);
}

absl::StatusOr<NodePtr> Compute(Reducer& reducer, plan::Origin origin, const View& source,
                                const model::action::Reduce& reduce,
                                const model::ReduceTyping& typing) {
  if (reduce.op == ReduceOp::kMean)
    return reducer.Mean(source, typing.accumulator, 0, typing.result);
  if (reduce.op == ReduceOp::kVar) return reducer.Variance(source, reduce, typing);
  if (reduce.op != ReduceOp::kStd) {
    return reducer.Folded(source, typing.accumulator, ir::FoldOf(reduce.op), typing.result);
  }
  ARRAYD_ASSIGN_OR_RETURN(const NodePtr variance, reducer.Variance(source, reduce, typing));
  return plan::Elementwise(origin, Op::kSqrt, {Whole(variance)});
}

}  // namespace

absl::StatusOr<NodePtr> Reduce(engine::Step& step, plan::Origin origin, const View& source,
                               const model::action::Reduce& reduce) {
  ARRAYD_ASSIGN_OR_RETURN(const model::ReduceTyping typing,
                          model::InferReduce(source.layout, reduce));
  if (reduce.op == ReduceOp::kSum && IsCountOfStoredMask(source, typing)) {
    const Layout mask = {DType::kBool, {source.layout.size()}, {1}, source.layout.offset};
    return step.Call({{{mask, DType::kBool, model::Packing::kMask}}, {typing.result}},
                     {&source.node, 1}, [](kernels::Bounds in, kernels::Bounds out) {
                       return kernels::Bind(model::action::MaskedSum{}, in, out);
                     })[0];
  }
  Reducer reducer(step, origin, typing.axes);
  ARRAYD_ASSIGN_OR_RETURN(const NodePtr result, Compute(reducer, origin, source, reduce, typing));
  return reducer.Arranged(result, typing.result);
}

absl::Status CheckEach(engine::Step& step, const View& integers, int64_t shift, uint64_t limit,
                       std::function<absl::Status(int64_t)> describe) {
  const plan::Origin origin = step.temporary();
  const View distinct{integers.node, plan::WithoutRepeats(integers.layout)};
  ARRAYD_ASSIGN_OR_RETURN(Layout wide, model::InferCopy(distinct.layout, {DType::kUInt64}));
  const model::Scalar addend{static_cast<uint64_t>(shift), DType::kUInt64};
  ARRAYD_ASSIGN_OR_RETURN(
      const NodePtr shifted,
      plan::Elementwise(origin, Op::kAdd,
                        {Whole(plan::Copy(origin, distinct, std::move(wide))), addend}));
  ARRAYD_ASSIGN_OR_RETURN(const NodePtr worst,
                          Reduce(step, origin, Whole(shifted), {ReduceOp::kMax}));
  step.Check(worst, limit,
             [shift, name = origin.name, describe = std::move(describe)](uint64_t word) {
               return model::InContext(name, describe(static_cast<int64_t>(word - shift)));
             });
  return absl::OkStatus();
}

}  // namespace arrayd::ops
