#include "server/engine/copies.h"

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/infer.h"
#include "proto/model/overlap.h"
#include "server/plan/recipes.h"

namespace arrayd::engine {
namespace {

using model::Layout;
using plan::Node;
using plan::NodePtr;
using plan::Origin;
using plan::View;

// A copy starts on such a boundary of its source, so that its elements are as well aligned.
constexpr int64_t kAlignment = 64;
// Elements that fill less than this share of their span are gathered before they move, unless the
// span is small anyway.
constexpr int64_t kSparseDivisor = 4;
constexpr int64_t kSmallSpanBytes = 64 << 10;
// Bounds the search among the copies of one buffer.
constexpr size_t kMaxCopiesPerBuffer = 32;

// Neither an empty view nor a failed one is ever read.
bool NeedsMoving(const View& view, int place) {
  return view.node->origin.place != place && view.layout.size() > 0 && view.node->error().ok();
}

bool HaveSameBytes(const Layout& a, const Layout& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.dtype == b.dtype;
}

}  // namespace

View Copies::Bring(Origin origin, const View& view) {
  if (!NeedsMoving(view, origin.place)) return view;
  // The client never asked for this memory.
  origin.pool = nullptr;
  if (std::optional<View> found = Find(origin, view)) return *std::move(found);

  const Part part = PartFor(view.layout);
  const absl::StatusOr<NodePtr> copy = Fetch(origin, view.node, part);
  if (!copy.ok()) {
    const auto failed = std::make_shared<Node>(origin, view.node->layout());
    failed->Fail(copy.status());
    return {failed, view.layout};
  }
  if (view.node->handles > 0 && !view.node->mapped) Keep(*view.node, part, *copy);
  return Within(*copy, part, view.layout);
}

NodePtr Copies::Clone(Origin origin, const View& source, Layout layout) {
  if (!NeedsMoving(source, origin.place) || !HaveSameBytes(source.layout, layout)) {
    return plan::Copy(origin, Bring(origin, source), std::move(layout));
  }
  if (const std::optional<View> found = Find(origin, source)) {
    return plan::Copy(origin, *found, std::move(layout));
  }
  auto clone = std::make_shared<Node>(origin, std::move(layout));
  if (absl::Status status = Move(source.node, source.layout.offset, *clone); !status.ok()) {
    clone->Fail(std::move(status));
  }
  return clone;
}

Copies::Part Copies::PartFor(const Layout& layout) {
  Part part{.begin = layout.offset, .end = layout.offset + model::SizeOf(layout.dtype)};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? part.begin : part.end) += reach;
  }
  part.begin -= part.begin % kAlignment;
  const int64_t span = part.end - part.begin;
  if (span <= kSmallSpanBytes) return part;
  Layout distinct = plan::WithoutRepeats(layout);
  if (distinct.bytes() < span / kSparseDivisor && !model::MayOverlapItself(distinct)) {
    part.gathered = std::move(distinct);
  }
  return part;
}

bool Copies::Holds(const Part& part, const Part& wanted) {
  if (part.gathered) return part.gathered == wanted.gathered;
  return part.begin <= wanted.begin && wanted.end <= part.end;
}

View Copies::Within(NodePtr copy, const Part& part, Layout layout) {
  if (part.gathered) return plan::Repeated(copy, layout.shape);
  layout.offset -= part.begin;
  return {std::move(copy), std::move(layout)};
}

std::optional<View> Copies::Find(Origin origin, const View& view) {
  const auto entry = kept_.find(view.node.get());
  if (entry == kept_.end()) return std::nullopt;
  std::list<Copy>& copies = entry->second;
  const Part wanted = PartFor(view.layout);
  for (auto copy = copies.begin(); copy != copies.end(); ++copy) {
    if (copy->place != origin.place || !Holds(copy->part, wanted)) continue;
    std::shared_ptr<memory::Block> block = copy->block.Use();
    if (block == nullptr) continue;
    NodePtr node = copy->node.lock();
    if (node == nullptr) {
      copy->node = node = std::make_shared<Node>(origin, copy->layout);
      node->Store(std::move(block));
    }
    copies.splice(copies.end(), copies, copy);
    return Within(std::move(node), copy->part, view.layout);
  }
  return std::nullopt;
}

absl::StatusOr<NodePtr> Copies::Fetch(Origin origin, const NodePtr& source, const Part& part) {
  if (!part.gathered) {
    ARRAYD_ASSIGN_OR_RETURN(Layout bytes,
                            model::DenseLayout(model::DType::kUInt8, {part.end - part.begin}));
    auto copy = std::make_shared<Node>(origin, std::move(bytes));
    ARRAYD_RETURN_IF_ERROR(Move(source, part.begin, *copy));
    return copy;
  }
  Origin at_home = origin;
  at_home.place = source->origin.place;
  ARRAYD_RETURN_IF_ERROR(queues_.Reach(at_home.stream, at_home.place));
  ARRAYD_ASSIGN_OR_RETURN(const View dense, plan::Gathered(at_home, {source, *part.gathered}));
  auto copy = std::make_shared<Node>(origin, dense.node->layout());
  ARRAYD_RETURN_IF_ERROR(Move(dense.node, 0, *copy));
  return copy;
}

absl::Status Copies::Move(const NodePtr& source, int64_t offset, Node& target) {
  const Origin origin = target.origin;
  const int64_t bytes = target.layout().bytes();
  ARRAYD_RETURN_IF_ERROR(evaluator_.Store(source, plan::Reason::kReadElsewhere));
  ARRAYD_ASSIGN_OR_RETURN(std::shared_ptr<memory::Block> block, evaluator_.Allocate(target));
  ARRAYD_ASSIGN_OR_RETURN(const memory::Pins pins, evaluator_.Pin(*block, origin));
  schedule::Queue& queue = queues_.at(origin.stream, origin.place);
  ARRAYD_RETURN_IF_ERROR(
      model::InContext(origin.name, queue.CopyFrom(*block, *source->block(), offset, bytes)));
  target.Store(block);
  ++moves_;
  bytes_moved_ += bytes;
  counts_.devices[origin.place].from_other_devices.Note(bytes);
  return absl::OkStatus();
}

void Copies::Keep(const Node& source, const Part& part, const NodePtr& copy) {
  const int place = copy->origin.place;
  std::list<Copy>& copies = kept_[&source];
  copies.remove_if([&](const Copy& old) { return old.place == place && Holds(part, old.part); });
  if (copies.size() >= kMaxCopiesPerBuffer) copies.pop_front();
  copies.emplace_back(place, part, copy, spares_);
}

}  // namespace arrayd::engine
