#include "server/session/routines.h"

#include <array>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "server/session/reductions.h"

namespace arrayd::session {

using model::DType;
using model::Layout;
using plan::NodePtr;
using plan::Origin;
using plan::View;

namespace {

// A client copies a mask in case it is written while being counted. If that copy is still pending,
// nothing has been written, and the stored original serves.
View OriginalOf(View mask) {
  const plan::Node& copy = *mask.node;
  if (!copy.pending() || copy.recipe() != plan::Node::Recipe::kCopy) return mask;
  const plan::Input& original = copy.inputs()[0];
  if (original.node == nullptr || original.node->pending()) return mask;
  const bool same_bytes = original.layout.dtype == DType::kBool &&
                          original.cast_to == DType::kBool && copy.layout().dtype == DType::kBool &&
                          original.layout.strides == copy.layout().strides;
  // A copy makes each true byte 1, which only another dtype could tell.
  if (!same_bytes || mask.layout.dtype != DType::kBool) return mask;
  mask.layout.offset += original.layout.offset;
  return {original.node, std::move(mask.layout)};
}

}  // namespace

absl::StatusOr<NodePtr> Routines::Accumulate(Origin origin, const View& source,
                                             const model::action::Accumulate& accumulate) {
  ARRAYD_ASSIGN_OR_RETURN(const Layout result, model::InferAccumulate(source.layout, accumulate));
  ARRAYD_ASSIGN_OR_RETURN(const int axis, model::NormalizeAxis(accumulate.axis, result.rank()));
  const DType dtype = model::ArithmeticType(result.dtype);
  ARRAYD_ASSIGN_OR_RETURN(Layout working, model::DenseLayout(dtype, result.shape));
  if (result.size() == 0) return Zeros(origin, result, {&source});

  const NodePtr scanned = Produce(origin, std::move(working), [&](memory::Block& block) {
    const bool rounds = dtype != result.dtype;
    const View cast = rounds ? plan::Whole(plan::Copy(origin, source, result)) : source;
    ARRAYD_ASSIGN_OR_RETURN(const View input, Stored(origin, cast, dtype, Packing::kRowMajor));
    kernels::Scan scan{.fold = FoldOf(accumulate.op), .dtype = dtype, .length = result.shape[axis]};
    for (int i = 0; i < axis; ++i) scan.outer *= result.shape[i];
    scan.inner = result.size() / scan.outer / scan.length;
    return launcher_.Run(origin, std::array{input.node->block().get()}, block, [&] {
      scan.source = DataOf(input);
      scan.target = block.data();
      return scan;
    });
  });
  return dtype == result.dtype ? scanned : plan::Copy(origin, plan::Whole(scanned), result);
}

absl::StatusOr<NodePtr> Routines::Nonzero(Origin origin, const View& source,
                                          const model::action::Nonzero& nonzero) {
  ARRAYD_ASSIGN_OR_RETURN(Layout result, model::InferNonzero(nonzero));
  if (source.layout.size() == 0 || nonzero.count == 0) {
    return Zeros(origin, std::move(result), {&source});
  }
  return Produce(origin, std::move(result), [&](memory::Block& block) {
    ARRAYD_ASSIGN_OR_RETURN(const View mask,
                            Stored(origin, OriginalOf(source), DType::kBool, Packing::kSteady));
    return launcher_.Run(origin, std::array{mask.node->block().get()}, block, [&] {
      return kernels::Nonzero{{DataOf(mask), mask.layout.size(), block.data(), nonzero.count}};
    });
  });
}

absl::StatusOr<NodePtr> Routines::Compress(Origin origin, const View& source, const View& mask,
                                           model::action::Compress compress) {
  ARRAYD_ASSIGN_OR_RETURN(Layout result,
                          model::InferCompress(source.layout, mask.layout, compress));
  if (compress.count == 0) return Zeros(origin, std::move(result), {&source, &mask});
  return Produce(origin, std::move(result), [&](memory::Block& block) {
    ARRAYD_ASSIGN_OR_RETURN(const View steady,
                            Stored(origin, OriginalOf(mask), DType::kBool, Packing::kSteady));
    ARRAYD_RETURN_IF_ERROR(evaluator_.Store(source.node, plan::Reason::kUnfusable));
    const std::array reads = {source.node->block().get(), steady.node->block().get()};
    return launcher_.Run(origin, reads, block, [&] {
      return kernels::Compress{{DataOf(steady), steady.layout.size(), block.data(), compress.count},
                               source.layout.dtype,
                               DataOf(source),
                               source.layout.strides[0]};
    });
  });
}

absl::StatusOr<NodePtr> Routines::Matmul(Origin origin, const View& a, const View& b) {
  ARRAYD_ASSIGN_OR_RETURN(const model::MatmulTyping typing, model::InferMatmul(a.layout, b.layout));
  const DType dtype = typing.result.dtype;
  if (a.layout.size() == 0 || b.layout.size() == 0) {
    return Zeros(origin, typing.result, {&a, &b});
  }
  return Produce(origin, typing.result, [&](memory::Block& block) {
    ARRAYD_ASSIGN_OR_RETURN(const View left, Stored(origin, a, dtype, Packing::kAny));
    ARRAYD_ASSIGN_OR_RETURN(const View right, Stored(origin, b, dtype, Packing::kAny));
    ARRAYD_ASSIGN_OR_RETURN(const model::MatmulTyping stacks,
                            model::InferMatmul(left.layout, right.layout));
    const model::Dims& shape = stacks.a.shape;
    const std::array reads = {left.node->block().get(), right.node->block().get()};
    return launcher_.Run(origin, reads, block, [&] {
      return kernels::Matmul{.dtype = dtype,
                             .batch = {shape.begin(), shape.end() - 2},
                             .rows = shape[shape.size() - 2],
                             .depth = shape.back(),
                             .columns = stacks.b.shape.back(),
                             .a = {DataOf(left), stacks.a.strides},
                             .b = {DataOf(right), stacks.b.strides},
                             .c = block.data()};
    });
  });
}

absl::StatusOr<model::Scalar> Routines::Extreme(Origin origin, const View& source,
                                                model::ReduceOp op) {
  origin.pool = nullptr;
  ARRAYD_ASSIGN_OR_RETURN(const NodePtr extreme, Reduce(evaluator_, origin, source, {.op = op}));
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(extreme, plan::Reason::kWanted));
  const Layout& layout = extreme->layout();
  ARRAYD_ASSIGN_OR_RETURN(
      const schedule::Queue::Readback readback,
      queues_.at(origin.stream, origin.place).CopyToHost(*extreme->block(), 0, layout.bytes()));
  ARRAYD_RETURN_IF_ERROR(readback.filled->Wait());
  // A cancelled kernel leaves another session's bytes in place of its result.
  if (completions_.cancelled()) return SessionEnded();
  return model::FromElement(readback.bytes.get(), layout.dtype);
}

absl::StatusOr<View> Routines::Unmapped(Origin origin, const View& view) {
  if (!view.node->changes_unseen()) return view;
  origin.pool = nullptr;
  ARRAYD_ASSIGN_OR_RETURN(View copy, plan::Gathered(origin, view));
  evaluator_.Store(copy.node, plan::Reason::kMapped).IgnoreError();
  return copy;
}

absl::StatusOr<NodePtr> Routines::Zeros(Origin origin, Layout layout,
                                        std::initializer_list<const View*> operands) {
  ARRAYD_ASSIGN_OR_RETURN(NodePtr zeros, plan::Fill(origin, {false}, std::move(layout)));
  for (const View* operand : operands) {
    if (operand == nullptr || operand->node->error().ok()) continue;
    zeros->Fail(operand->node->error());
    break;
  }
  return zeros;
}

absl::StatusOr<View> Routines::Stored(Origin origin, View view, DType dtype, Packing packing) {
  const bool repacks = packing != Packing::kAny && !model::IsCContiguous(view.layout);
  const bool may_change = packing == Packing::kSteady && view.node->changes_unseen();
  if (repacks || may_change || view.layout.dtype != dtype) {
    const model::Order order = packing == Packing::kAny ? model::Order::kKeep : model::Order::kC;
    ARRAYD_ASSIGN_OR_RETURN(Layout layout, model::InferCopy(view.layout, {dtype, order}));
    origin.pool = nullptr;
    view = plan::Whole(plan::Copy(origin, view, std::move(layout)));
  }
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(view.node, plan::Reason::kUnfusable));
  return view;
}

NodePtr Routines::Produce(Origin origin, Layout layout, Filler fill) {
  auto node = std::make_shared<plan::Node>(origin, std::move(layout));
  if (!node->pending()) return node;
  absl::StatusOr<std::shared_ptr<memory::Block>> block = evaluator_.Allocate(*node);
  if (absl::Status status = block.ok() ? fill(**block) : block.status(); status.ok()) {
    node->Store(*std::move(block));
  } else {
    node->Fail(std::move(status));
  }
  return node;
}

}  // namespace arrayd::session
