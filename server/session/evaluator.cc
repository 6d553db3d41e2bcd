#include "server/session/evaluator.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "proto/model/overlap.h"
#include "server/plan/border.h"
#include "server/plan/recipes.h"

namespace arrayd::session {
namespace {

using plan::Node;
using plan::NodePtr;
using plan::Outputs;
using plan::Reason;
using plan::Task;

// Below this, the launches that carry a border over cost more than copying a temporary back.
constexpr int64_t kMinBytesForNewBlock = 1 << 20;

// A value that has served in another kernel is more likely a spent local than an awaited result.
bool IsUnstarted(const Node& node) {
  return node.handles > 0 && ((node.pending() && node.times_computed == 0) || node.arrival);
}

bool IsConsumedOnItsStream(const Node& node) {
  return std::ranges::any_of(node.readers(), [&](const plan::Input* read) {
    return read->reader->origin.stream == node.origin.stream;
  });
}

bool IsOrphan(const Node& node) {
  return node.handles == 0 && node.block() != nullptr && !node.readers().empty();
}

// How many bytes may be orphaned before it is worth looking for a cheaper way to keep their effect.
int64_t ReclaimInterval(int64_t device_memory) {
  return std::min<int64_t>(device_memory / 8, 256 << 20);
}

int64_t TotalBytes(const std::vector<NodePtr>& nodes) {
  int64_t total = 0;
  for (const NodePtr& node : nodes) {
    if (__builtin_add_overflow(total, node->layout().bytes(), &total)) return INT64_MAX;
  }
  return total;
}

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

}  // namespace

Evaluator::Evaluator(Launcher& launcher, tenant::Quota& queued, int64_t device_memory)
    : launcher_(launcher),
      charged_(queued),
      orphans_(IsOrphan),
      reclaim_interval_(ReclaimInterval(device_memory)),
      bytes_until_reclaim_(reclaim_interval_) {}

void Evaluator::Adopt(const NodePtr& node) {
  if (node->depth() >= plan::kMaxDepth) Store(node, Reason::kTooDeep).IgnoreError();
  if (pending_ - charged_.amount() >= launcher_.counting_step()) LimitBacklog(node);
  if (!IsUnstarted(*node)) return;
  const size_t stream = node->origin.stream;
  if (stream >= unstarted_.size()) unstarted_.resize(stream + 1, plan::WatchList(IsUnstarted));
  unstarted_[stream].Add(node);
}

void Evaluator::Review(const NodePtr& node) {
  if (!IsOrphan(*node) || std::exchange(node->orphaned, true)) return;
  orphans_.Add(node);
  bytes_until_reclaim_ -= node->layout().bytes();
}

absl::Status Evaluator::Store(const NodePtr& node, Reason reason) {
  if (node->pending()) {
    absl::Status status = WithRoom([&] { return TryStore({node, reason}); });
    if (!status.ok()) node->Fail(std::move(status));
  }
  return AwaitArrival(*node);
}

absl::Status Evaluator::Write(const plan::View& target, NodePtr value) {
  if (!value->pending()) return value->error();
  // If it is stored at all, it is as a temporary that the client never asked for.
  value->origin.pool = nullptr;
  StoreDependents(target.node, Reason::kInputOverwritten);
  return WithRoom([&] { return TryWrite(target, value); });
}

absl::Status Evaluator::PrepareToUpdate(const NodePtr& node, plan::Origin origin) {
  StoreDependents(node, Reason::kInputOverwritten);
  ARRAYD_RETURN_IF_ERROR(WithRoom([&] { return TryPrepareToUpdate(node, origin); }));
  node->origin.stream = origin.stream;
  return absl::OkStatus();
}

absl::Status Evaluator::Share(const NodePtr& node, plan::Origin origin) {
  ARRAYD_RETURN_IF_ERROR(AwaitArrival(*node));
  if (node->mapped) return absl::OkStatus();
  if (node->block() != nullptr && node->block()->published()) {
    ARRAYD_RETURN_IF_ERROR(launcher_.MakeMappable(*node->block(), origin));
    node->mapped = true;
    StoreDependents(node, Reason::kMapped);
    return absl::OkStatus();
  }
  node->mapped = true;
  const bool pending = node->pending();
  absl::Status status = WithRoom([&] {
    return pending ? TryStore({node, Reason::kMapped}) : Relocate(node, origin, Reason::kMapped);
  });
  status.Update(node->error());
  node->mapped = status.ok();
  if (node->mapped) StoreDependents(node, Reason::kMapped);
  return status;
}

absl::Status Evaluator::Expose(const NodePtr& node, plan::Origin origin) {
  ARRAYD_RETURN_IF_ERROR(Store(node, Reason::kWanted));
  ARRAYD_RETURN_IF_ERROR(WithRoom([&] { return DetachFromDownloads(node, origin); }));
  node->block()->Publish();
  return absl::OkStatus();
}

void Evaluator::Fold(const NodePtr& fold) {
  if (bytes_until_reclaim_ < 0) Reclaim();
  if (!fold->pending()) return;
  if (plan::IsWorthDeferring(*fold) && launcher_.runs_bands(fold->origin.place)) return;
  Store(fold, Reason::kReduction).IgnoreError();
}

absl::StatusOr<std::shared_ptr<memory::Block>> Evaluator::Allocate(const Node& node) {
  if (bytes_until_reclaim_ < 0) Reclaim();
  std::shared_ptr<memory::Block> block;
  ARRAYD_RETURN_IF_ERROR(WithRoom([&] {
    ARRAYD_ASSIGN_OR_RETURN(block, launcher_.Allocate(node, node.origin, spilling()));
    return absl::OkStatus();
  }));
  return block;
}

void Evaluator::StartStream(int stream, Reason reason) {
  if (static_cast<size_t>(stream) >= unstarted_.size()) return;
  std::vector<NodePtr> roots;
  for (NodePtr& node : unstarted_[stream].Current()) {
    AwaitArrival(*node).IgnoreError();
    if (!IsConsumedOnItsStream(*node)) roots.push_back(std::move(node));
  }
  for (NodePtr& each : roots) {
    const NodePtr root = std::move(each);
    const auto start = [&] { return TryStore({root, reason}); };
    // Nobody's array is spilled for what nobody has asked for.
    (reason == Reason::kIdle ? start() : WithRoom(start)).IgnoreError();
  }
}

void Evaluator::StartAll() {
  for (size_t stream = 0; stream < unstarted_.size(); ++stream) {
    StartStream(static_cast<int>(stream), Reason::kIdle);
  }
  Reclaim();
  SettleBacklog();
}

bool Evaluator::has_backlog() const {
  return !orphans_.empty() || !std::ranges::all_of(unstarted_, &plan::WatchList::empty);
}

// Beyond the quota, a new value is computed at once, so that no more is pending than before it.
void Evaluator::LimitBacklog(const NodePtr& node) {
  if (charged_.Reach(pending_).ok()) return;
  launcher_.RetireLaunches();
  const absl::Status refusal = charged_.Reach(pending_);
  if (refusal.ok() || !node->pending()) return;
  const absl::Status status = WithRoom([&] { return TryStore({node, Reason::kTooMany}); });
  if (status.ok()) return;
  node->Fail(absl::IsResourceExhausted(status)
                 ? model::InContext(fmt::format("{}, and the value cannot be computed now",
                                                std::string(refusal.message())),
                                    status)
                 : status);
}

// On a GPU, a kernel with more than the device can hold at once gives way to two smaller ones.
plan::Plan Evaluator::PlanToFit(const Task& task, Outputs outputs, int64_t result_bytes) {
  plan::Plan plan = plan::PlanKernel(*task.node, task.reason, outputs);
  const memory::Room& room = launcher_.room(task.node->origin.place);
  if (!room.spills() || !plan.error.ok() || !plan.first.empty()) return plan;
  const int64_t bytes = effort_ == Effort::kSpillAndFuseNothing ? 0 : room.capacity();
  if (plan::WorkingSet(plan.kernel) <= bytes - result_bytes) return plan;
  if (!plan.kernel.also_stored.empty()) return PlanToFit(task, Outputs::kRootOnly, result_bytes);
  if (result_bytes > room.capacity()) return plan;
  if (NodePtr cut = plan::CutToFit(plan.kernel, bytes)) {
    plan.first.push_back({std::move(cut), Reason::kDoesNotFit});
  }
  return plan;
}

// On failure, whatever could not be stored is still pending.
absl::Status Evaluator::TryStore(Task task) {
  absl::InlinedVector<Task, 4> tasks = {std::move(task)};
  Outputs outputs = Outputs::kAny;
  while (!tasks.empty()) {
    Node& node = *tasks.back().node;
    if (!node.pending()) {
      tasks.pop_back();
      continue;
    }
    plan::Plan plan = PlanToFit(tasks.back(), outputs, node.layout().bytes());
    if (!plan.error.ok()) {
      node.Fail(std::move(plan.error));
    } else if (!plan.first.empty()) {
      PlanBands(tasks.back(), outputs, plan);
      tasks.insert(tasks.end(), plan.first.begin(), plan.first.end());
    } else if (absl::Status status = StoreKernel(tasks.back(), plan.kernel); !status.ok()) {
      // Values that were only to be kept for later are done without.
      auto* spare =
          std::ranges::find(tasks.begin() + 1, tasks.end(), Reason::kReused, &Task::reason);
      if (plan.kernel.also_stored.empty() && spare == tasks.end()) return status;
      tasks.erase(spare, tasks.end());
      outputs = Outputs::kRootOnly;
    }
  }
  return absl::OkStatus();
}

// Takes out of what the plan needs first whatever can run in bands with its root. If that is all of
// it, they are launched.
void Evaluator::PlanBands(const Task& task, Outputs outputs, plan::Plan& plan) {
  if (!plan::IsWorthBanding(*task.node) || !launcher_.runs_bands(task.node->origin.place)) return;
  plan::Pipeline pipeline = plan::PlanPipeline(task, outputs);
  if (!pipeline.first.empty()) {
    plan.first = std::move(pipeline.first);
  } else if (!pipeline.stages.empty() && launcher_.Launch(pipeline, task.reason, spilling()).ok()) {
    plan.first.clear();
    for (const plan::Stage& stage : pipeline.stages) {
      Review(stage.node);
      for (const NodePtr& other : stage.kernel.also_stored) Review(other);
    }
  }
}

absl::Status Evaluator::StoreKernel(const Task& task, const plan::Kernel& kernel) {
  Node& node = *task.node;
  ARRAYD_ASSIGN_OR_RETURN(auto block, launcher_.Allocate(node, node.origin, spilling()));
  if (const plan::Folding* folding = node.folding()) {
    ARRAYD_RETURN_IF_ERROR(launcher_.Launch({node.inputs()[0].node, Reason::kReduction}, kernel,
                                            folding->iteration,
                                            {*block, 0, folding->result_strides}, spilling()));
  } else {
    ARRAYD_RETURN_IF_ERROR(launcher_.Launch(task, kernel, plan::ForStore(node.layout()),
                                            {*block, 0, node.layout().strides}, spilling()));
  }
  node.Store(std::move(block));
  Review(task.node);
  for (const NodePtr& other : kernel.also_stored) Review(other);
  return absl::OkStatus();
}

// The kernel for a value that the caller will direct, with all that it reads stored.
absl::StatusOr<plan::Kernel> Evaluator::Prepare(const Task& task, int64_t result_bytes) {
  ARRAYD_RETURN_IF_ERROR(task.node->error());
  Outputs outputs = Outputs::kAny;
  while (true) {
    plan::Plan plan = PlanToFit(task, outputs, result_bytes);
    ARRAYD_RETURN_IF_ERROR(plan.error);
    if (plan.first.empty()) return std::move(plan.kernel);
    for (const Task& first : plan.first) {
      absl::Status status = TryStore(first);
      if (status.ok()) continue;
      if (first.reason != Reason::kReused) return status;
      outputs = Outputs::kRootOnly;
    }
  }
}

void Evaluator::StoreDependents(const NodePtr& node, Reason reason) {
  node->known_sum.reset();
  // An error here belongs to the dependent, and is no reason not to write.
  for (const NodePtr& dependent : plan::Dependents({&node, 1})) {
    Store(dependent, reason).IgnoreError();
  }
  // Even bytes that are about to be replaced must land first.
  AwaitArrival(*node).IgnoreError();
}

absl::Status Evaluator::TryPrepareToUpdate(const NodePtr& node, plan::Origin origin) {
  ARRAYD_RETURN_IF_ERROR(TryStore({node, Reason::kPartlyOverwritten}));
  ARRAYD_RETURN_IF_ERROR(node->error());
  return DetachFromDownloads(node, origin);
}

absl::Status Evaluator::TryWrite(const plan::View& target, NodePtr& value) {
  Node& buffer = *target.node;
  const plan::Origin origin = value->origin;
  const bool replaces_all = target.layout.bytes() == buffer.layout().bytes();
  if (!replaces_all) ARRAYD_RETURN_IF_ERROR(TryPrepareToUpdate(target.node, origin));

  // A target that is read counts among the reads.
  const int64_t bytes = buffer.mapped || !buffer.readers().empty() ? 0 : buffer.layout().bytes();
  ARRAYD_ASSIGN_OR_RETURN(plan::Kernel kernel, Prepare({value, Reason::kWrite}, bytes));
  std::shared_ptr<memory::Block> block = buffer.block();
  if (replaces_all && (block == nullptr || block->downloading())) {
    ARRAYD_ASSIGN_OR_RETURN(block, launcher_.Allocate(buffer, origin, spilling()));
  } else if (ReadsOwnOutput(kernel, target)) {
    if (WriteToNewBlock(target, value, kernel)) return absl::OkStatus();
    ARRAYD_RETURN_IF_ERROR(TryStore({value, Reason::kOverlap}));
    value = plan::Copy(origin, plan::Whole(value), value->layout());
    ARRAYD_ASSIGN_OR_RETURN(kernel, Prepare({value, Reason::kWrite}, bytes));
  }
  ARRAYD_RETURN_IF_ERROR(
      launcher_.Launch({value, Reason::kWrite}, kernel, plan::ForStore(target.layout),
                       {*block, target.layout.offset, target.layout.strides}, spilling()));
  buffer.origin.stream = origin.stream;
  buffer.Store(std::move(block));
  return absl::OkStatus();
}

// A write to most of a buffer that reads it too is cheapest made to another block, to which the
// rest is carried over. If this returns false, nothing has changed.
bool Evaluator::WriteToNewBlock(const plan::View& target, const NodePtr& value,
                                const plan::Kernel& kernel) {
  Node& buffer = *target.node;
  const plan::Origin origin = value->origin;
  const int64_t bytes = buffer.layout().bytes();
  if (buffer.changes_unseen() || buffer.block()->exposed() || bytes < kMinBytesForNewBlock ||
      target.layout.bytes() < bytes - bytes / 4) {
    return false;
  }
  const std::optional<std::vector<model::Layout>> border = plan::Border(target.layout, bytes);
  if (!border) return false;
  const auto block = launcher_.Allocate(buffer, origin, Spilling::kNo);
  if (!block.ok()) return false;
  const auto launch = [&](const Task& task, const plan::Kernel& work, const model::Layout& to) {
    return launcher_
        .Launch(task, work, plan::ForStore(to), {**block, to.offset, to.strides}, Spilling::kNo)
        .ok();
  };
  if (!launch({value, Reason::kWrite}, kernel, target.layout)) return false;
  for (const model::Layout& part : *border) {
    const absl::StatusOr<model::Layout> dense = model::DenseLayout(part.dtype, part.shape);
    if (!dense.ok()) return false;
    const Task copy{plan::Copy(origin, {target.node, part}, *dense), Reason::kPartlyOverwritten};
    const plan::Plan plan = plan::PlanKernel(*copy.node, copy.reason, Outputs::kRootOnly);
    if (!launch(copy, plan.kernel, part)) return false;
  }
  buffer.origin.stream = origin.stream;
  buffer.Store(*block);
  return true;
}

// Moves the node to a copy of its block if a download is reading that. Waiting instead could
// deadlock with a client that fetches later. An exposed block never counts as downloading.
absl::Status Evaluator::DetachFromDownloads(const NodePtr& node, plan::Origin origin) {
  if (!node->block()->downloading()) return absl::OkStatus();
  return Relocate(node, origin, Reason::kInputOverwritten);
}

absl::Status Evaluator::Relocate(const NodePtr& node, plan::Origin origin, Reason reason) {
  ARRAYD_ASSIGN_OR_RETURN(const model::Layout bytes,
                          model::DenseLayout(model::DType::kUInt8, {node->layout().bytes()}));
  origin.pool = node->origin.pool;
  const NodePtr copy = plan::Copy(origin, {node, bytes}, bytes);
  copy->mapped = node->mapped;
  ARRAYD_RETURN_IF_ERROR(TryStore({copy, reason}));
  node->Store(copy->block());
  return absl::OkStatus();
}

absl::Status Evaluator::WithRoom(const std::function<absl::Status()>& attempt) {
  absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  effort_ = Effort::kSpill;
  Reclaim();
  launcher_.TakeCrowded();
  status = attempt();
  if (absl::IsResourceExhausted(status) && launcher_.TakeCrowded()) {
    // There is less room than the planner knows: some blocks cannot be spilled.
    effort_ = Effort::kSpillAndFuseNothing;
    status = attempt();
  }
  effort_ = Effort::kFreeMemoryOnly;
  return status;
}

// Stores what depends on orphaned memory, if that is the smaller.
void Evaluator::Reclaim() {
  const std::vector<NodePtr> orphans = orphans_.Current();
  const std::vector<NodePtr> dependents = plan::Dependents(orphans);
  const int64_t held = TotalBytes(orphans);
  const bool worthwhile = !dependents.empty() && TotalBytes(dependents) < held;
  bytes_until_reclaim_ = worthwhile ? reclaim_interval_ : std::max(reclaim_interval_, held);
  for (const NodePtr& dependent : dependents) {
    // A fold was only waiting for its consumers, which is not worth its operands' memory.
    const bool shrinks = dependent->folding() != nullptr && dependent->layout().bytes() < held;
    if (!worthwhile && !shrinks) continue;
    TryStore({dependent, Reason::kFreesMemory}).IgnoreError();
  }
}

}  // namespace arrayd::session
