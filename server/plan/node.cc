#include "server/plan/node.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/plan/transposition.h"

namespace arrayd::plan {
namespace {

// The operator calls memcmp, which takes longer than these few comparisons.
bool AreEqual(const model::Dims& a, const model::Dims& b) {
  return std::ranges::equal(a, b, std::equal_to<int64_t>());
}

// Whether the view gives another shape to positions that are still to be counted.
bool IsReshapedCount(const View& view) {
  const Node& node = *view.node;
  return node.pending() && node.recipe() == Node::Recipe::kPosition &&
         view.layout.shape != node.layout().shape && view.layout.dtype == node.layout().dtype &&
         view.layout.offset == 0 && model::IsCContiguous(view.layout);
}

// A recipe for just the elements of a view of a pending node, or null.
NodePtr RecipeOf(const View& view) {
  if (!IsReshapedCount(view)) return TransposedRecipe(view);
  return std::make_shared<Node>(view.node->origin, view.layout, Node::Recipe::kPosition);
}

// Whether the node is computed by a kernel of its own if it is computed at all.
bool IsBoundary(const Node& node) {
  return node.folding() != nullptr ||
         std::ranges::any_of(node.readers(), [](const Input* read) { return !read->aligned; });
}

}  // namespace

bool IsConstant(const View& view) {
  const Node& node = *view.node;
  if (!node.pending() || node.recipe() != Node::Recipe::kCopy) return false;
  const Input& input = node.inputs()[0];
  const model::DType dtype = node.layout().dtype;
  if (input.node != nullptr || input.layout.dtype != dtype || input.cast_to != dtype) return false;
  // A complex view may start half way through an element.
  const auto whole_elements = [&](int64_t bytes) { return bytes % model::SizeOf(dtype) == 0; };
  return view.layout.dtype == dtype && whole_elements(view.layout.offset) &&
         std::ranges::all_of(view.layout.strides, whole_elements);
}

Node::Node(Origin origin, model::Layout layout, Recipe recipe, model::Op op)
    : origin(origin),
      layout_(std::move(layout)),
      state_(layout_.size() == 0 ? State::kStored : State::kPending),
      recipe_(recipe),
      op_(op) {
  if (pending() && origin.pending != nullptr) ++*origin.pending;
}

Node::~Node() {
  LeavePending(State::kFailed);
  DropRecipe();
}

void Node::Read(const View& source, model::DType cast_to) {
  Node& producer = *source.node;
  if (!producer.error_.ok() && error_.ok()) Fail(producer.error_);
  if (!pending()) return;
  const model::Layout& view = source.layout;
  const bool same_shape = AreEqual(view.shape, layout_.shape);
  const bool aligned = same_shape && view.offset == 0 && view.dtype == producer.layout_.dtype &&
                       AreEqual(view.shape, producer.layout_.shape) &&
                       AreEqual(view.strides, producer.layout_.strides);
  if (producer.pending()) {
    if (IsConstant(source)) return Read(producer.inputs_[0].scalar, view.dtype, cast_to);
    if (const NodePtr fused = same_shape && !aligned ? RecipeOf(source) : nullptr) {
      return Read(Whole(fused), cast_to);
    }
  }

  Input& input = NextInput(cast_to);
  input.node = source.node;
  input.layout.dtype = view.dtype;
  const int added = layout_.rank() - view.rank();
  for (int axis = 0; axis < layout_.rank(); ++axis) {
    input.layout.shape.push_back(layout_.shape[axis]);
    const bool repeats = axis < added || view.shape[axis - added] == 1;
    input.layout.strides.push_back(repeats ? 0 : view.strides[axis - added]);
  }
  input.layout.offset = view.offset;
  input.aligned = aligned;
  input.place = producer.readers_.size();
  producer.readers_.push_back(&input);
  depth_ = std::max(depth_, producer.depth() + 1);
}

void Node::Read(const model::Element& scalar, model::DType dtype, model::DType cast_to) {
  if (!pending()) return;
  Input& input = NextInput(cast_to);
  input.layout.dtype = dtype;
  input.scalar = scalar;
}

void Node::ReadFolded(const NodePtr& value, Folding folding) {
  if (!value->error_.ok()) return Fail(value->error_);
  folding_ = std::make_unique<const Folding>(std::move(folding));
  Input& input = NextInput(value->layout_.dtype);
  input.node = value;
  input.aligned = true;
  value->readers_.push_back(&input);
  depth_ = value->depth() + 1;
}

void Node::Replace(const Input& input, NodePtr same) {
  Input& own = inputs_[&input - inputs_.data()];
  StopReading(own);
  own.layout = same->layout_;
  own.aligned = true;
  own.place = same->readers_.size();
  same->readers_.push_back(&own);
  own.node = std::move(same);
}

void Node::Store(std::shared_ptr<memory::Block> block) {
  LeavePending(State::kStored);
  block_ = std::move(block);
  error_ = absl::OkStatus();
  DropRecipe();
}

void Node::Fail(absl::Status error) {
  LeavePending(State::kFailed);
  block_.reset();
  error_ = std::move(error);
  DropRecipe();
}

void Node::LeavePending(State state) {
  if (pending() && origin.pending != nullptr) --*origin.pending;
  state_ = state;
}

Input& Node::NextInput(model::DType cast_to) {
  Input& input = inputs_[input_count_++];
  input.cast_to = cast_to;
  input.reader = this;
  return input;
}

void Node::StopReading(const Input& input) {
  auto& readers = input.node->readers_;
  readers[input.place] = readers.back();
  readers[input.place]->place = input.place;
  readers.pop_back();
}

void Node::Unlink(absl::InlinedVector<NodePtr, 8>& sources) {
  for (Input& input : std::span(inputs_.data(), input_count_)) {
    if (input.node == nullptr) continue;
    StopReading(input);
    sources.push_back(std::move(input.node));
  }
  input_count_ = 0;
}

// A worklist, so that the end of a long chain does not recurse through its destructors.
void Node::DropRecipe() {
  if (input_count_ == 0) return;
  folding_.reset();
  absl::InlinedVector<NodePtr, 8> sources;
  Unlink(sources);
  while (!sources.empty()) {
    const NodePtr source = std::move(sources.back());
    sources.pop_back();
    if (source.use_count() == 1) source->Unlink(sources);
  }
}

std::vector<NodePtr> Dependents(const Node& source) {
  std::vector<NodePtr> dependents;
  absl::flat_hash_set<const Node*> seen;
  absl::InlinedVector<const Node*, 8> frontier = {&source};
  while (!frontier.empty()) {
    const Node* node = frontier.back();
    frontier.pop_back();
    for (const Input* read : node->readers()) {
      Node* reader = read->reader;
      if (!seen.insert(reader).second) continue;
      if (reader->handles > 0 || IsBoundary(*reader)) {
        dependents.push_back(reader->shared_from_this());
      } else {
        frontier.push_back(reader);
      }
    }
  }
  return dependents;
}

}  // namespace arrayd::plan
