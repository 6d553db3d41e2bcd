#include "server/plan/planner.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace arrayd::plan {
namespace {

using ir::Step;
using model::DType;
using Args = std::array<uint16_t, model::kMaxArity>;

constexpr int kMaxAlsoStored = 8;
constexpr int kMaxReads = ir::kMaxOperands - 1 - kMaxAlsoStored;
// Each input is fetched and cast twice, and so is the result.
constexpr int kMaxStepsPerNode = 3 * (model::kMaxArity + 1);

bool CanFuse(const Input& input) {
  return input.aligned && input.node->pending() && input.node->folding() == nullptr;
}

// Appends steps to a kernel. Here and in Walk, small structs are filled where they lie, as copying
// one that has just been made would stall the processor.
class Emitter {
 public:
  explicit Emitter(Kernel& kernel) : kernel_(kernel), steps_(kernel.program.steps) {}

  int size() const { return static_cast<int>(steps_.size()); }

  bool HasRoomForNode() const {
    return size() + kMaxStepsPerNode <= ir::kMaxSteps &&
           kernel_.reads.size() + model::kMaxArity <= kMaxReads &&
           kernel_.scalars.size() + model::kMaxArity <= ir::kMaxScalars;
  }

  uint16_t Fetch(const Input& input) {
    if (input.node == nullptr) {
      kernel_.scalars.push_back(input.scalar);
      return Add(Step::Kind::kScalar, input.layout.dtype, kernel_.scalars.size() - 1);
    }
    for (size_t i = 0; i < kernel_.reads.size(); ++i) {
      const Input* read = kernel_.reads[i];
      if (read != nullptr && read->node == input.node &&
          read->layout.offset == input.layout.offset && read->layout == input.layout) {
        return read_steps_[i];
      }
    }
    return AddRead(&input, Step::Kind::kLoad, input.layout.dtype);
  }

  // The node's value, given those of its inputs.
  uint16_t Compute(const Node& node, Args& args) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      args[i] = Cast(args[i], node.inputs()[i].cast_to);
    }
    uint16_t value = args[0];
    if (node.recipe() == Node::Recipe::kApply) {
      value = Apply(node.op(), args);
    } else if (node.recipe() == Node::Recipe::kPosition) {
      value = AddRead(nullptr, Step::Kind::kPosition, DType::kInt64);
    }
    return Cast(value, node.layout().dtype);
  }

 private:
  uint16_t Add(Step::Kind kind, DType dtype, size_t arg) {
    Step& step = steps_.emplace_back();
    step.kind = kind;
    step.dtype = dtype;
    step.args[0] = static_cast<uint16_t>(arg);
    return size() - 1;
  }

  uint16_t AddRead(const Input* input, Step::Kind kind, DType dtype) {
    kernel_.reads.push_back(input);
    return read_steps_[kernel_.reads.size() - 1] = Add(kind, dtype, kernel_.reads.size() - 1);
  }

  uint16_t Cast(uint16_t value, DType dtype) {
    return steps_[value].dtype == dtype ? value : Add(Step::Kind::kCast, dtype, value);
  }

  uint16_t Apply(model::Op op, Args& args) {
    const int arity = model::Info(op).arity;
    const DType loop = steps_[args[arity - 1]].dtype;
    const DType arithmetic = model::WorkingType(op, loop);
    if (arithmetic != loop) {
      for (int i = 0; i < arity; ++i) args[i] = Cast(args[i], arithmetic);
    }
    const uint16_t value = Add(Step::Kind::kApply, model::ResultType(op, arithmetic), args[0]);
    steps_[value].op = op;
    for (int i = 1; i < arity; ++i) steps_[value].args[i] = args[i];
    return Cast(value, model::ResultType(op, loop));
  }

  Kernel& kernel_;
  std::vector<Step>& steps_;
  std::array<uint16_t, kMaxReads> read_steps_{};
};

// Walks the nodes that fuse into a root, inputs first.
class Walk {
 public:
  Walk(Plan& plan, std::span<const NodePtr> staged)
      : plan_(plan), staged_(staged), emitter_(plan.kernel) {}

  // Whether the plan's kernel now computes `root`. If not, the plan says why.
  bool Run(Node& root) {
    struct Frame {
      Frame(Node* node, int steps_before) : node(node), steps_before(steps_before) {}
      Node* node;
      int steps_before;
    };
    Reserve(2 * static_cast<size_t>(root.depth()) + 8);
    absl::InlinedVector<Frame, 32> stack;
    stack.emplace_back(&root, 0);
    Node* largest = nullptr;
    int largest_steps = 0;
    while (!stack.empty() && plan_.error.ok()) {
      const Frame frame = stack.back();
      if (Node* input = DeepestUnvisitedInput(*frame.node)) {
        stack.emplace_back(input, emitter_.size());
        continue;
      }
      if (!emitter_.HasRoomForNode()) {
        plan_.first.push_back({largest->shared_from_this(), Reason::kTooLarge});
        break;
      }
      Emit(*frame.node);
      stack.pop_back();
      if (const int steps = emitter_.size() - frame.steps_before; steps >= largest_steps) {
        largest = frame.node;
        largest_steps = steps;
      }
    }
    return plan_.error.ok() && plan_.first.empty();
  }

  uint16_t StepOf(const Node& node) const { return visits_[node.last_position].step; }

  bool IsVisited(const Node& node) const {
    return node.last_position < visits_.size() &&
           plan_.kernel.computed[node.last_position] == &node;
  }

  // Whether anything but this kernel may ask for the node's value.
  bool Outlives(const Node& node) const { return node.handles > 0 || IsReadElsewhere(node); }
  bool IsReadElsewhere(const Node& node) const {
    return node.readers().size() > visits_[node.last_position].reads;
  }

 private:
  struct Visit {
    uint16_t step = 0;
    size_t reads = 0;
  };

  // For small arrays, growing these would cost as much as filling them.
  void Reserve(size_t nodes) {
    plan_.kernel.reads.reserve(nodes);
    plan_.kernel.computed.reserve(nodes);
    plan_.kernel.program.steps.reserve(2 * nodes);
    plan_.kernel.scalars.reserve(nodes);
  }

  bool IsStaged(const NodePtr& node) const {
    return std::ranges::find(staged_, node) != staged_.end();
  }

  bool Fuses(const Input& input) const { return CanFuse(input) && !IsStaged(input.node); }

  // Taking the deepest first keeps the fewest values waiting, and makes a cut take the most.
  Node* DeepestUnvisitedInput(const Node& node) const {
    Node* deepest = nullptr;
    for (const Input& input : node.inputs()) {
      if (!Fuses(input) || IsVisited(*input.node)) continue;
      if (deepest == nullptr || input.node->depth() > deepest->depth()) deepest = input.node.get();
    }
    return deepest;
  }

  void Emit(Node& node) {
    Args args{};
    for (size_t i = 0; i < node.inputs().size(); ++i) args[i] = ValueOf(node.inputs()[i]);
    node.last_position = static_cast<uint32_t>(visits_.size());
    const uint16_t step = emitter_.Compute(node, args);
    visits_.emplace_back().step = step;
    plan_.kernel.computed.push_back(&node);
  }

  uint16_t ValueOf(const Input& input) {
    if (Fuses(input)) {
      Visit& visit = visits_[input.node->last_position];
      ++visit.reads;
      return visit.step;
    }
    if (input.node != nullptr) {
      plan_.error.Update(input.node->error());
      if (input.node->pending() && !IsStaged(input.node)) {
        plan_.first.push_back({input.node, Reason::kReadThroughView});
      }
    }
    return emitter_.Fetch(input);
  }

  Plan& plan_;
  std::span<const NodePtr> staged_;
  Emitter emitter_;
  absl::InlinedVector<Visit, 64> visits_;  // Of the nodes computed so far, in their order.
};

// How far back along the chain its operations look, leaving aside values from long before.
int Lookback(const Kernel& kernel) {
  int most = 1;
  for (const Node* node : kernel.computed) {
    for (const Input& input : node->inputs()) {
      const int distance = CanFuse(input) ? node->depth() - input.node->depth() : 0;
      if (distance <= kMaxAlsoStored) most = std::max(most, distance);
    }
  }
  return most;
}

// What it would cost to leave a value pending, by its position in the kernel.
struct History {
  // The most often that it, or a value which only it keeps alive, has been computed.
  int times_computed = 0;
  // Whether it is made of a reused value that has since been released, as a loop's variable is.
  bool succeeds_reused = false;
};

std::vector<History> HistoriesOf(const Kernel& kernel, const Walk& walk) {
  std::vector<History> histories;
  histories.reserve(kernel.computed.size());
  for (const Node* node : kernel.computed) {
    History history{node->times_computed};
    for (const Input& input : node->inputs()) {
      if (input.node == nullptr) continue;
      if (!walk.IsVisited(*input.node)) {
        history.succeeds_reused |= input.node->reused && input.node->handles == 0;
        continue;
      }
      const History& earlier = histories[input.node->last_position];
      history.succeeds_reused |= earlier.succeeds_reused;
      if (walk.Outlives(*input.node)) continue;
      history.times_computed = std::max(history.times_computed, earlier.times_computed);
    }
    histories.push_back(history);
  }
  return histories;
}

// The values besides the root's that are worth memory, nearest to the root first.
std::vector<NodePtr> WorthStoring(const Kernel& kernel, const Walk& walk, Reason reason,
                                  int min_times_computed) {
  std::vector<NodePtr> outliving;
  for (auto node = kernel.computed.rbegin() + 1; node != kernel.computed.rend(); ++node) {
    if (walk.Outlives(**node)) outliving.push_back((*node)->shared_from_this());
  }
  if (outliving.empty()) return outliving;
  // A long chain with few survivors is a loop and its variables: storing them all lets it go.
  if (reason == Reason::kTooDeep && outliving.size() <= kMaxAlsoStored) return outliving;
  // Where an expression is cut, what the rest of it needs would take all this work again. Of a
  // chain that is still growing, that is likely to be its last few values.
  const int recent =
      reason == Reason::kTooDeep ? kernel.computed.back()->depth() - Lookback(kernel) : INT_MAX;
  const std::vector<History> histories = HistoriesOf(kernel, walk);
  // The others that follow a reused value are more likely steps towards this one.
  const Node* const nearest = outliving.front().get();
  std::erase_if(outliving, [&](const NodePtr& node) {
    const History& history = histories[node->last_position];
    if (node.get() == nearest && history.succeeds_reused) return false;
    return history.times_computed < min_times_computed && node->depth() <= recent &&
           !(reason == Reason::kTooLarge && walk.IsReadElsewhere(*node));
  });
  if (outliving.size() > kMaxAlsoStored) outliving.resize(kMaxAlsoStored);
  return outliving;
}

// Adds up the bytes of distinct nodes.
class Tally {
 public:
  void Add(const Node& node) {
    if (std::ranges::find(nodes_, &node) != nodes_.end()) return;
    nodes_.push_back(&node);
    if (__builtin_add_overflow(bytes_, node.layout().bytes(), &bytes_)) bytes_ = INT64_MAX;
  }

  int64_t bytes() const { return bytes_; }

 private:
  absl::InlinedVector<const Node*, 16> nodes_;
  int64_t bytes_ = 0;
};

}  // namespace

std::string_view Describe(Reason reason) {
  switch (reason) {
    case Reason::kWanted:
      return "the client wants it";
    case Reason::kIdle:
      return "the session is idle";
    case Reason::kWrite:
      return "it is written to an array";
    case Reason::kPartlyOverwritten:
      return "part of it is about to be overwritten";
    case Reason::kReduction:
      return "it is reduced";
    case Reason::kInputOverwritten:
      return "an input is about to be overwritten";
    case Reason::kOverlap:
      return "it overlaps the array that it is written to";
    case Reason::kReadThroughView:
      return "it is read through a view or broadcast";
    case Reason::kReadElsewhere:
      return "another device needs it";
    case Reason::kMapped:
      return "the client maps it, or an input";
    case Reason::kUnfusable:
      return "its consumer does not fuse";
    case Reason::kReused:
      return "it keeps being used";
    case Reason::kFreesMemory:
      return "storing it frees memory";
    case Reason::kTooDeep:
      return "the chain is too long to keep pending";
    case Reason::kTooMany:
      return "its tenant has too much pending";
    case Reason::kDoesNotFit:
      return "the device cannot hold all that a larger kernel would use";
    case Reason::kTooLarge:
      break;
  }
  return "the kernel is full";
}

Plan PlanKernel(Node& root, Reason reason, Outputs outputs, std::span<const NodePtr> staged) {
  Plan plan;
  Walk walk(plan, staged);
  if (!walk.Run(root.value())) return plan;

  Kernel& kernel = plan.kernel;
  if (const Folding* folding = root.folding()) {
    kernel.program.fold = folding->fold;
    reason = Reason::kReduction;
  }
  if (outputs == Outputs::kAny && reason == Reason::kReduction) {
    // A fold stores nothing else, so keeping a value takes a kernel: let it prove more need first.
    std::vector<NodePtr> reused = WorthStoring(kernel, walk, reason, 2);
    if (!reused.empty()) plan.first.push_back({std::move(reused.front()), Reason::kReused});
  } else if (outputs == Outputs::kAny) {
    kernel.also_stored = WorthStoring(kernel, walk, reason, reason == Reason::kWrite ? 2 : 1);
  }

  auto operand = static_cast<uint16_t>(kernel.reads.size());
  kernel.program.stores.push_back({walk.StepOf(root.value()), operand++});
  for (const NodePtr& node : kernel.also_stored) {
    kernel.program.stores.push_back({walk.StepOf(*node), operand++});
  }
  return plan;
}

int64_t WorkingSet(const Kernel& kernel) {
  Tally tally;
  for (const Input* read : kernel.reads) {
    if (read != nullptr && !read->node->mapped) tally.Add(*read->node);
  }
  for (const NodePtr& node : kernel.also_stored) tally.Add(*node);
  return tally.bytes();
}

NodePtr CutToFit(const Kernel& kernel, int64_t room) {
  Tally read_so_far;
  absl::flat_hash_set<const Node*> readers;
  Node* cut = nullptr;
  for (Node* node : std::span(kernel.computed).first(kernel.computed.size() - 1)) {
    for (const Input& input : node->inputs()) {
      if (input.node == nullptr) continue;
      if (!CanFuse(input)) read_so_far.Add(*input.node);
      if (!CanFuse(input) || readers.contains(input.node.get())) readers.insert(node);
    }
    // Storing what reads no buffer would only add one.
    if (!readers.contains(node)) continue;
    const bool fits = read_so_far.bytes() <= room - node->layout().bytes();
    if (cut == nullptr || (fits && node->depth() >= cut->depth())) cut = node;
  }
  return cut != nullptr ? cut->shared_from_this() : nullptr;
}

}  // namespace arrayd::plan
