#include "server/engine/writer.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/overlap.h"
#include "server/plan/border.h"
#include "server/plan/recipes.h"

namespace arrayd::engine {
namespace {

using plan::Node;
using plan::NodePtr;
using plan::Reason;

// Below this, the launches that carry a border over cost more than copying a temporary back.
constexpr int64_t kMinBytesForOtherBlock = 1 << 20;
constexpr int64_t kLongRowBytes = 256;
constexpr size_t kMaxPrevious = 4;

bool SameElements(const model::Layout& a, const model::Layout& b) {
  if (a.offset != b.offset || model::SizeOf(a.dtype) != model::SizeOf(b.dtype)) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

// Whether the kernel could read an element of `target` after writing it.
bool ReadsOwnOutput(const plan::Kernel& kernel, const plan::View& target) {
  return std::ranges::any_of(kernel.reads, [&](const plan::Input* read) {
    return read != nullptr && read->node == target.node &&
           !SameElements(read->layout, target.layout) &&
           model::MayOverlap(read->layout, target.layout);
  });
}

// What a write leaves of a large array that is still to be filled with one number. Empty if it is
// better to fill all of the array first.
std::vector<model::Layout> LeftToFill(const plan::View& target) {
  const Node& node = *target.node;
  const int64_t bytes = node.layout().bytes();
  if (!node.pending() || !node.readers().empty() || bytes < kMinBytesForOtherBlock ||
      target.layout.bytes() < bytes / 3) {
    return {};
  }
  const int size = model::SizeOf(node.layout().dtype);
  auto parts = plan::Border(target.layout, bytes).value_or(std::vector<model::Layout>());
  for (model::Layout& part : parts) {
    const int64_t row_bytes = part.shape.back() * model::SizeOf(part.dtype);
    if (row_bytes % size != 0 || (row_bytes < kLongRowBytes && part.bytes() > bytes / 16))
      return {};
    part.dtype = node.layout().dtype;
    part.shape.back() = row_bytes / size;
    part.strides.back() = size;
    if (!plan::IsConstant({target.node, part})) return {};
  }
  return parts;
}

}  // namespace

absl::Status Writer::Write(const plan::View& target, NodePtr& value) {
  return evaluator_.WithRoom([&] { return TryWrite(target, value); });
}

absl::Status Writer::TryWrite(const plan::View& target, NodePtr& value) {
  Node& node = *target.node;
  const plan::Origin origin = value->origin;
  const std::vector<model::Layout> unfilled = LeftToFill(target);
  if (target.layout.bytes() < node.layout().bytes() && unfilled.empty()) {
    ARRAYD_RETURN_IF_ERROR(evaluator_.TryStore({target.node, Reason::kPartlyOverwritten}));
    ARRAYD_RETURN_IF_ERROR(node.error());
  }
  // A target that is read counts among the reads.
  const int64_t bytes = node.mapped || !node.readers().empty() ? 0 : node.layout().bytes();
  bool overlaps = false;
  const auto launch = [&](plan::Kernel&& kernel) {
    overlaps = ReadsOwnOutput(kernel, target);
    const plan::Stage stage{value, std::move(kernel), plan::ForStore(target.layout)};
    if (overlaps) {
      overlaps = !WriteToOtherBlock(target, stage);
      return absl::OkStatus();
    }
    Forget(node);
    std::shared_ptr<memory::Block> block = node.block();
    if (block == nullptr) {
      ARRAYD_ASSIGN_OR_RETURN(block, launcher_.Allocate(node, origin, evaluator_.spilling()));
    }
    ARRAYD_RETURN_IF_ERROR(
        Launch(stage, Reason::kWrite, {*block, target.layout}, evaluator_.spilling()));
    ARRAYD_RETURN_IF_ERROR(CarryOver(target.node, unfilled, *block, origin, evaluator_.spilling()));
    node.Store(std::move(block));
    return absl::OkStatus();
  };
  ARRAYD_RETURN_IF_ERROR(evaluator_.Direct({value, Reason::kWrite}, bytes, launch));
  if (overlaps) {
    ARRAYD_RETURN_IF_ERROR(evaluator_.TryStore({value, Reason::kOverlap}));
    value = plan::Copy(origin, plan::Whole(value), value->layout());
    ARRAYD_RETURN_IF_ERROR(evaluator_.Direct({value, Reason::kWrite}, bytes, launch));
  }
  node.origin.stream = origin.stream;
  return absl::OkStatus();
}

absl::Status Writer::CarryOver(const NodePtr& node, std::span<const model::Layout> parts,
                               memory::Block& block, plan::Origin origin, Spilling spilling) {
  for (const model::Layout& part : parts) {
    const NodePtr copy =
        plan::Copy(origin, {node, part}, *model::DenseLayout(part.dtype, part.shape));
    const plan::Stage carry{
        copy, plan::PlanKernel(*copy, Reason::kWrite, plan::Outputs::kRootOnly).kernel,
        plan::ForStore(part)};
    ARRAYD_RETURN_IF_ERROR(Launch(carry, Reason::kPartlyOverwritten, {block, part}, spilling));
  }
  return absl::OkStatus();
}

// A write to most of a buffer that reads it too is cheapest made to another block, to which the
// border is carried over. A stencil's sweeps take turns between two, and so carry it only once. If
// this returns false, the target has not changed.
bool Writer::WriteToOtherBlock(const plan::View& target, const plan::Stage& stage) {
  Node& node = *target.node;
  const plan::Origin origin = stage.node->origin;
  const int64_t bytes = node.layout().bytes();
  const bool has_border = target.layout.bytes() < bytes;
  if (node.block()->exposed() || (has_border && bytes < kMinBytesForOtherBlock) ||
      target.layout.bytes() < bytes - bytes / 4) {
    return false;
  }
  std::shared_ptr<memory::Block> block;
  for (Previous& previous : previous_) {
    if (previous.node == &node && previous.written == target.layout) block = previous.block.Use();
  }
  Forget(node);
  std::vector<model::Layout> border;
  if (block == nullptr && has_border) {
    std::optional<std::vector<model::Layout>> parts = plan::Border(target.layout, bytes);
    if (!parts) return false;
    border = *std::move(parts);
  }
  if (block == nullptr) {
    block = launcher_.Allocate(node, origin, Spilling::kNo).value_or(nullptr);
    if (block == nullptr) return false;
  }
  if (!Launch(stage, Reason::kWrite, {*block, target.layout}, Spilling::kNo).ok()) return false;
  if (!CarryOver(target.node, border, *block, origin, Spilling::kNo).ok()) return false;
  // A named pool frees no spare to stay within its limit.
  if (has_border && node.origin.pool == nullptr && node.handles > 0) {
    if (previous_.size() == kMaxPrevious) previous_.pop_front();
    previous_.emplace_back(&node, target.layout, spares_, node.block());
  }
  node.Store(std::move(block));
  return true;
}

}  // namespace arrayd::engine
