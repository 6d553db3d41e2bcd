#include "server/engine/evaluator.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "proto/model/error.h"
#include "server/plan/effort.h"
#include "server/plan/orphans.h"
#include "server/plan/slices.h"

namespace arrayd::engine {
namespace {

using plan::Node;
using plan::NodePtr;
using plan::Outputs;
using plan::Reason;
using plan::Task;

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

}  // namespace

Evaluator::Evaluator(Launcher& launcher, tenant::Quota& queued, int64_t device_memory)
    : launcher_(launcher),
      charged_(queued),
      orphans_(IsOrphan),
      reclaim_interval_(ReclaimInterval(device_memory)),
      bytes_until_reclaim_(reclaim_interval_) {}

void Evaluator::Adopt(const NodePtr& node) {
  if (node->depth() >= plan::kMaxDepth) StoreOrFail(node, Reason::kTooDeep);
  if (pending_ - charged_.amount() >= launcher_.counting_step()) LimitBacklog(node);
  if (!IsUnstarted(*node)) return;
  const size_t stream = node->origin.stream;
  if (stream >= unstarted_.size()) unstarted_.resize(stream + 1, plan::WatchList(IsUnstarted));
  unstarted_[stream].Add(node);
}

void Evaluator::Review(const NodePtr& node) {
  if (!IsOrphan(*node) || std::exchange(node->orphaned, true)) return;
  orphans_.Add(node);
  if (node->lease == nullptr) bytes_until_reclaim_ -= node->layout().bytes();
}

absl::Status Evaluator::Store(const NodePtr& node, Reason reason) {
  if (node->pending()) {
    absl::Status status = WithRoom([&] { return TryStore({node, reason}); });
    if (!status.ok() && launcher_.interrupted()) return status;
    if (!status.ok()) node->Fail(std::move(status));
  }
  return AwaitArrival(*node);
}

void Evaluator::StoreOrFail(const NodePtr& node, Reason reason) {
  absl::Status status = Store(node, reason);
  if (node->pending()) node->Fail(std::move(status));
}

void Evaluator::Fold(const NodePtr& fold) {
  if (bytes_until_reclaim_ < 0) Reclaim();
  if (!fold->pending()) return;
  if (plan::IsWorthDeferring(*fold, launcher_.band_limits(fold->origin.place))) return;
  StoreOrFail(fold, Reason::kReduction);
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

std::vector<NodePtr> Evaluator::Unstarted() {
  std::vector<NodePtr> roots;
  for (plan::WatchList& list : unstarted_) {
    for (NodePtr& node : list.Current()) {
      if (node->pending() && !IsConsumedOnItsStream(*node)) roots.push_back(std::move(node));
    }
  }
  return roots;
}

void Evaluator::FailUnstarted(const absl::Status& error) {
  for (plan::WatchList& list : unstarted_) {
    for (const NodePtr& node : list.Current()) {
      if (node->pending() && !plan::IsGiven(*node))
        node->Fail(model::InContext(node->origin.name, error));
    }
  }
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
  if (!plan.first.empty() && effort_ == Effort::kFreeMemoryOnly && plan::FuseSlices(*task.node)) {
    plan = plan::PlanKernel(*task.node, task.reason, outputs);
  }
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
    } else {
      const bool stores_others = !plan.kernel.also_stored.empty();
      absl::Status status = StoreKernel(tasks.back(), std::move(plan.kernel));
      if (status.ok()) continue;
      // Values that were only to be kept for later are done without.
      auto* spare =
          std::ranges::find(tasks.begin() + 1, tasks.end(), Reason::kReused, &Task::reason);
      if (!stores_others && spare == tasks.end()) return status;
      tasks.erase(spare, tasks.end());
      outputs = Outputs::kRootOnly;
    }
  }
  return absl::OkStatus();
}

// Takes out of what the plan needs first whatever can run in bands with its root. If that is all of
// it, they are launched.
void Evaluator::PlanBands(const Task& task, Outputs outputs, plan::Plan& plan) {
  const kernels::BandLimits& limits = launcher_.band_limits(task.node->origin.place);
  if (!plan::IsWorthBanding(*task.node, limits)) return;
  plan::Pipeline pipeline = plan::PlanPipeline(task, outputs, limits);
  if (!pipeline.first.empty()) {
    plan.first = std::move(pipeline.first);
  } else if (!pipeline.stages.empty() &&
             StoreStages(pipeline.stages, pipeline.rank, task.reason).ok()) {
    plan.first.clear();
  }
}

absl::Status Evaluator::StoreKernel(const Task& task, plan::Kernel kernel) {
  const plan::Folding* folding = task.node->folding();
  const plan::Stage stage{
      task.node, std::move(kernel),
      folding != nullptr ? folding->iteration : plan::ForStore(task.node->layout())};
  return StoreStages({&stage, 1}, 0, task.reason);
}

absl::Status Evaluator::StoreStages(std::span<const plan::Stage> stages, int rank, Reason reason) {
  ARRAYD_RETURN_IF_ERROR(launcher_.Launch(stages, rank, reason, spilling()));
  for (const plan::Stage& stage : stages) {
    Review(stage.node);
    for (const NodePtr& other : stage.kernel.also_stored) Review(other);
  }
  return absl::OkStatus();
}

absl::Status Evaluator::Direct(const Task& task, int64_t result_bytes,
                               absl::FunctionRef<absl::Status(plan::Kernel&&)> launch) {
  ARRAYD_RETURN_IF_ERROR(task.node->error());
  Outputs outputs = Outputs::kAny;
  while (true) {
    plan::Plan plan = PlanToFit(task, outputs, result_bytes);
    ARRAYD_RETURN_IF_ERROR(plan.error);
    for (const Task& first : plan.first) ARRAYD_RETURN_IF_ERROR(TryStore(first));
    if (!plan.first.empty()) continue;
    const std::vector<NodePtr> others = plan.kernel.also_stored;
    absl::Status status = launch(std::move(plan.kernel));
    for (const NodePtr& other : others) Review(other);
    if (!absl::IsResourceExhausted(status) || others.empty()) return status;
    // Values that were only to be kept for later are done without.
    outputs = Outputs::kRootOnly;
  }
}

void Evaluator::StoreDependents(const NodePtr& node, Reason reason) {
  // An error here belongs to the dependent.
  for (const NodePtr& dependent : plan::Dependents(*node)) {
    // An interruption also stops the daemon's write that would follow, but not a client's.
    if (node->mapped) {
      StoreOrFail(dependent, reason);
    } else {
      Store(dependent, reason).IgnoreError();
    }
  }
}

absl::Status Evaluator::WithRoom(absl::FunctionRef<absl::Status()> attempt) {
  absl::Status status = attempt();
  if (!absl::IsResourceExhausted(status)) return status;
  effort_ = Effort::kSpill;
  if (on_shortage_) on_shortage_();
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

void Evaluator::Reclaim() {
  std::vector<NodePtr> chosen;
  {
    const std::vector<NodePtr> nodes = orphans_.Current();
    std::vector<plan::Orphan> orphans;
    orphans.reserve(nodes.size());
    for (const NodePtr& node : nodes) {
      // The current version of a named buffer costs nothing until someone writes it.
      const bool is_current = node->lease != nullptr && !node->block()->superseded();
      orphans.push_back({node.get(), node->layout().bytes() / (is_current ? 4 : 1) + 1});
    }
    chosen = plan::WorthStoringToFree(orphans);
  }
  for (NodePtr& node : chosen) TryStore({std::move(node), Reason::kFreesMemory}).IgnoreError();
  bytes_until_reclaim_ = reclaim_interval_;
}

void Evaluator::NoteSuperseded(const Node& node) {
  bytes_until_reclaim_ -= node.layout().bytes();
  if (bytes_until_reclaim_ < 0) Reclaim();
}

}  // namespace arrayd::engine
