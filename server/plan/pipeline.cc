#include "server/plan/pipeline.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace arrayd::plan {
namespace {

// With fewer, a kernel's operands stay in the cache anyway.
constexpr int64_t kMinPoints = 1 << 16;
// Each stage computes anew what it shares with others, so a pipeline is kept short.
constexpr size_t kMaxStages = 12;
constexpr int kMaxDeferredDepth = 24;
// For one row of all the stages' results. It bounds what a thread needs beside the arrays.
constexpr int64_t kMaxRowBytes = 1 << 20;

const model::Dims& ShapeOf(const Node& node) { return node.value().layout().shape; }

Iteration IterationOf(const Node& node) {
  const Iteration all =
      node.folding() != nullptr ? node.folding()->iteration : ForStore(node.layout());
  const int kept = static_cast<int>(all.outer_to_inner.size()) - all.reduced_rank;
  Iteration iteration{.fold_is_inner = all.fold_is_inner};
  for (int i = 0; i < std::ssize(all.outer_to_inner); ++i) {
    if (ShapeOf(node)[all.outer_to_inner[i]] == 1) continue;
    iteration.outer_to_inner.push_back(all.outer_to_inner[i]);
    if (i >= kept) ++iteration.reduced_rank;
  }
  return iteration;
}

int KeptRank(const Iteration& iteration) {
  return static_cast<int>(iteration.outer_to_inner.size()) - iteration.reduced_rank;
}

// The most leading axes, none folded, for which each index of `layout` stays within its own equal
// part of a buffer of `bytes`, in order.
int RowRank(const model::Layout& layout, const Iteration& iteration, int64_t bytes) {
  const model::Axes& axes = iteration.outer_to_inner;
  int best = 0;
  for (int rank = 1; rank <= KeptRank(iteration); ++rank) {
    const int axis = axes[rank - 1];
    if (bytes % layout.shape[axis] != 0) break;
    bytes /= layout.shape[axis];
    if (layout.strides[axis] != bytes) break;
    int64_t low = layout.offset;
    int64_t high = layout.offset + model::SizeOf(layout.dtype);
    for (int i = rank; i < std::ssize(axes); ++i) {
      const int64_t reach = layout.strides[axes[i]] * (layout.shape[axes[i]] - 1);
      (reach < 0 ? low : high) += reach;
    }
    if (low < 0 || high > bytes) break;
    best = rank;
  }
  return best;
}

// The most leading axes by which the node's own kernel writes it row by row.
int WrittenRank(const Node& node, const Iteration& iteration) {
  const Folding* folding = node.folding();
  return RowRank({node.layout().dtype, ShapeOf(node),
                  folding != nullptr ? folding->result_strides : node.layout().strides},
                 iteration, node.layout().bytes());
}

// The most leading axes by which `read` takes each row from the same row of its pending node.
int SharedRank(const Input& read, const Iteration& reader) {
  const Node& node = *read.node;
  const Iteration writer = IterationOf(node);
  const int most =
      std::min(RowRank(read.layout, reader, node.layout().bytes()), WrittenRank(node, writer));
  int rank = 0;
  while (rank < most && read.layout.shape[reader.outer_to_inner[rank]] ==
                            ShapeOf(node)[writer.outer_to_inner[rank]]) {
    ++rank;
  }
  return rank;
}

// Positions count from a kernel's first point, and a few rows of a transposed operand waste most of
// each cache line.
bool SuitsBands(const Stage& stage) {
  const model::Axes& axes = stage.iteration.outer_to_inner;
  return KeptRank(stage.iteration) > 0 &&
         std::ranges::none_of(stage.kernel.reads, [&](const Input* read) {
           if (read == nullptr) return true;
           const uint64_t outer = model::Magnitude(read->layout.strides[axes.front()]);
           return outer != 0 && outer < model::Magnitude(read->layout.strides[axes.back()]);
         });
}

bool IsCostly(const Node& node) {
  if (node.recipe() != Node::Recipe::kApply) return false;
  const model::Kinds loops = model::Info(node.op()).loops;
  return loops == model::kInexact || loops == model::kFloats || node.op() == model::Op::kPow ||
         node.op() == model::Op::kThreefry;
}

// Plans a stage for each of `staged`, the first of which is the root, and adds what these need.
class Attempt {
 public:
  Attempt(const Task& root, Outputs outputs, std::vector<NodePtr>& staged)
      : root_(root), outputs_(outputs), staged_(staged) {}

  Pipeline Run() && {
    size_t planned_with = 0;
    while (planned_with != staged_.size()) {
      planned_with = staged_.size();
      pipeline_ = {.rank = model::kMaxRank};
      // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
      for (size_t i = 0; i < staged_.size(); ++i) {
        if (!AddStage(staged_[i])) return {};
      }
      if (!pipeline_.first.empty()) return {.first = std::move(pipeline_.first)};
    }
    if (staged_.size() == 1 || RowBytes() > kMaxRowBytes) return {};
    std::ranges::stable_sort(pipeline_.stages, {},
                             [](const Stage& stage) { return stage.node->depth(); });
    return std::move(pipeline_);
  }

 private:
  // False if there can be no pipeline.
  bool AddStage(NodePtr node) {
    const bool is_root = node == root_.node;
    const Outputs outputs = is_root || node->folding() != nullptr ? outputs_ : Outputs::kRootOnly;
    Plan plan = PlanKernel(*node, root_.reason, outputs, staged_);
    if (!plan.error.ok()) return false;
    Iteration iteration = IterationOf(*node);
    Stage stage{std::move(node), std::move(plan.kernel), std::move(iteration)};
    if (!SuitsBands(stage)) {
      pipeline_.first.push_back({stage.node, Reason::kReadThroughView});
      return !is_root;
    }

    for (Task& first : plan.first) {
      if (first.reason != Reason::kReadThroughView) pipeline_.first.push_back(std::move(first));
    }
    for (const Input* read : stage.kernel.reads) {
      if (read->node->pending() && !Join(*read, stage.iteration)) {
        pipeline_.first.push_back({read->node, Reason::kReadThroughView});
      }
    }
    pipeline_.stages.push_back(std::move(stage));
    return true;
  }

  // Whether the pending node that `read` names is, or has now become, a stage.
  bool Join(const Input& read, const Iteration& reader) {
    const int rank = SharedRank(read, reader);
    if (rank == 0 || read.node->origin.stream != root_.node->origin.stream) return false;
    if (std::ranges::find(staged_, read.node) == staged_.end()) {
      if (staged_.size() >= kMaxStages) return false;
      staged_.push_back(read.node);
    }
    pipeline_.rank = std::min(pipeline_.rank, rank);
    return true;
  }

  int64_t RowBytes() const {
    const Stage& root = pipeline_.stages.front();
    int64_t rows = 1;
    for (int i = 0; i < pipeline_.rank; ++i) {
      rows *= ShapeOf(*root.node)[root.iteration.outer_to_inner[i]];
    }
    int64_t bytes = 0;
    for (const NodePtr& node : std::span(staged_).subspan(1)) {
      bytes += std::min(node->layout().bytes() / rows, kMaxRowBytes + 1);
    }
    return bytes;
  }

  const Task& root_;
  const Outputs outputs_;
  std::vector<NodePtr>& staged_;
  Pipeline pipeline_;
};

// The deepest node that is better computed once, into a temporary, than by each stage that uses it.
Node* WorthAStage(const Pipeline& pipeline) {
  absl::flat_hash_map<const Node*, int> uses;
  Node* best = nullptr;
  for (const Stage& stage : pipeline.stages) {
    for (Node* node : stage.kernel.computed) {
      if (++uses[node] < (IsCostly(*node) ? 2 : 3)) continue;
      if (best == nullptr || node->depth() > best->depth()) best = node;
    }
  }
  return best;
}

// A stage is stored if something may need it later, and it is a fold or has been needed before.
void ChooseWhatIsStored(Pipeline& pipeline) {
  absl::flat_hash_map<const Node*, Stage*> stages;
  std::vector<const Node*> nodes;
  for (Stage& stage : pipeline.stages) {
    stages[stage.node.get()] = &stage;
    nodes.push_back(stage.node.get());
    nodes.insert(nodes.end(), stage.kernel.computed.begin(), stage.kernel.computed.end());
  }
  std::ranges::stable_sort(nodes, std::ranges::greater(), &Node::depth);

  // The nodes whose recipes will never run again.
  absl::flat_hash_set<const Node*> settled = {pipeline.stages.back().node.get()};
  for (const Node* node : nodes) {
    if (settled.contains(node)) continue;
    const bool outlives =
        node->handles > 0 || std::ranges::any_of(node->readers(), [&](const Input* read) {
          return !settled.contains(read->reader);
        });
    const auto stage = stages.find(node);
    const bool stored = stage != stages.end() && outlives &&
                        (node->folding() != nullptr || node->times_computed > 0);
    if (stage != stages.end()) stage->second->stored = stored;
    if (stored || !outlives) settled.insert(node);
  }
}

}  // namespace

bool IsWorthBanding(const Node& node) { return node.value().layout().size() >= kMinPoints; }

bool IsWorthDeferring(const Node& fold) {
  if (!IsWorthBanding(fold) || fold.depth() > kMaxDeferredDepth) return false;
  const Iteration iteration = IterationOf(fold);
  if (WrittenRank(fold, iteration) == 0) return false;
  // Bands of a fold over the outermost axis would be columns.
  const Input& source = fold.value().inputs()[0];
  if (source.node == nullptr) return false;
  const uint64_t row = model::Magnitude(source.layout.strides[iteration.outer_to_inner[0]]);
  return std::ranges::all_of(iteration.outer_to_inner, [&](int axis) {
    return model::Magnitude(source.layout.strides[axis]) <= row;
  });
}

Pipeline PlanPipeline(const Task& root, Outputs outputs) {
  std::vector<NodePtr> staged = {root.node};
  Pipeline pipeline = Attempt(root, outputs, staged).Run();
  if (pipeline.stages.empty()) return pipeline;
  while (Node* shared = staged.size() < kMaxStages ? WorthAStage(pipeline) : nullptr) {
    staged.push_back(shared->shared_from_this());
    Pipeline better = Attempt(root, outputs, staged).Run();
    if (better.stages.empty()) break;
    pipeline = std::move(better);
  }
  ChooseWhatIsStored(pipeline);
  return pipeline;
}

}  // namespace arrayd::plan
