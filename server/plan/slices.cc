#include "server/plan/slices.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "proto/ir/cost.h"

namespace arrayd::plan {
namespace {

// A smaller value stays in a cache, and is stored in less time than its recipe is copied.
constexpr int64_t kLeastPoints = 1 << 17;
// Storing a value and loading it again takes about as long as this many instructions.
constexpr int kInstructionsSaved = 12;
// These end the search in a loop of stencils, whose slices multiply with each turn.
constexpr int kMostRepeatedInstructions = 4 * kInstructionsSaved;
constexpr size_t kMostCopies = 96;

// The index at which `view` starts, if it is a box of the dense `whole` with steps of 1.
std::optional<model::Dims> StartOfSlice(const model::Layout& view, const model::Layout& whole) {
  if (view.dtype != whole.dtype || view.rank() != whole.rank()) return std::nullopt;
  model::Dims start(view.rank(), 0);
  int64_t offset = 0;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (whole.shape[axis] > 1) start[axis] = view.offset / whole.strides[axis] % whole.shape[axis];
    if (start[axis] + view.shape[axis] > whole.shape[axis]) return std::nullopt;
    if (view.shape[axis] > 1 && view.strides[axis] != whole.strides[axis]) return std::nullopt;
    offset += start[axis] * whole.strides[axis];
  }
  return offset == view.offset ? std::optional(start) : std::nullopt;
}

int InstructionsIn(const Node& node) {
  if (node.recipe() != Node::Recipe::kApply) return 1;
  return ir::InstructionsIn({ir::Step::Kind::kApply, node.inputs().back().cast_to, node.op()});
}

// Copies recipes, for slices of one shape.
class Slicer {
 public:
  // A pending node with the elements of `view` of `source`. Null if that is better stored.
  NodePtr Slice(Node& source, const model::Layout& view, bool is_boundary) {
    // One that is needed again is worth its memory.
    if (!source.pending() || (is_boundary && source.times_computed > 0) || gave_up() ||
        source.recipe() == Node::Recipe::kFold || source.recipe() == Node::Recipe::kPosition) {
      return nullptr;
    }
    const std::optional<model::Dims> start = StartOfSlice(view, source.layout());
    if (!start) return nullptr;
    for (const Made& made : made_) {
      if (made.source == &source && made.offset == view.offset) return made.slice;
    }

    if (!sources_.insert(&source).second) repeated_instructions_ += InstructionsIn(source);
    if (is_boundary) boundaries_.insert(&source);
    auto slice = std::make_shared<Node>(source.origin, *model::DenseLayout(view.dtype, view.shape),
                                        source.recipe(), source.op());
    slice->origin.pool = nullptr;
    made_.push_back({&source, view.offset, slice});
    for (const Input& input : source.inputs()) Read(*slice, input, *start);
    return slice;
  }

  bool gains() const {
    return !made_.empty() && !gave_up() &&
           repeated_instructions_ <= kInstructionsSaved * std::ssize(boundaries_);
  }
  const absl::flat_hash_set<Node*>& sources() const { return sources_; }

 private:
  struct Made {
    const Node* source;
    int64_t offset;
    NodePtr slice;
  };

  bool gave_up() const {
    return made_.size() >= kMostCopies || repeated_instructions_ > kMostRepeatedInstructions;
  }

  void Read(Node& slice, const Input& input, const model::Dims& start) {
    if (input.node == nullptr) return slice.Read(input.scalar, input.layout.dtype, input.cast_to);
    View part{input.node, input.layout};
    part.layout.shape = slice.layout().shape;
    for (size_t axis = 0; axis < start.size(); ++axis) {
      part.layout.offset += start[axis] * part.layout.strides[axis];
    }
    const NodePtr fused = Slice(*input.node, part.layout, !input.aligned);
    slice.Read(fused != nullptr ? Whole(fused) : part, input.cast_to);
  }

  std::vector<Made> made_;
  absl::flat_hash_set<Node*> sources_;
  absl::flat_hash_set<const Node*> boundaries_;  // The sources that would have been stored.
  int repeated_instructions_ = 0;
};

}  // namespace

bool FuseSlices(Node& root) {
  if (root.value().layout().size() < kLeastPoints) return false;
  Slicer slicer;
  std::vector<std::pair<const Input*, NodePtr>> replaced;
  std::vector<const Node*> next = {&root.value()};
  absl::flat_hash_set<const Node*> seen;
  while (!next.empty()) {
    const Node& node = *next.back();
    next.pop_back();
    for (const Input& input : node.inputs()) {
      if (input.node == nullptr || !input.node->pending() || input.node->folding() != nullptr)
        continue;
      if (input.aligned) {
        if (seen.insert(input.node.get()).second) next.push_back(input.node.get());
      } else if (NodePtr slice = slicer.Slice(*input.node, input.layout, /*is_boundary=*/true)) {
        replaced.emplace_back(&input, std::move(slice));
      }
    }
  }
  if (!slicer.gains()) return false;

  for (Node* source : slicer.sources()) ++source->times_computed;
  for (auto& [input, slice] : replaced) input->reader->Replace(*input, std::move(slice));
  return true;
}

}  // namespace arrayd::plan
