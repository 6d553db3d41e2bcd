#pragma once

#include <cstdint>
#include <vector>

#include "server/engine/launcher.h"
#include "server/plan/watch_list.h"

namespace arrayd::engine {

// Decides when pending nodes are computed, and sees to it that each gets the value it would have
// had if computed at once. Everything here queues work, and waits for the device only to get
// memory.
class Evaluator {
 public:
  Evaluator(Launcher& launcher, tenant::Quota& queued, int64_t device_memory);

  // For the origin of every node. This outlives them all.
  int64_t* pending_count() { return &pending_; }

  // The client has been given its first handle over `node`.
  void Adopt(const plan::NodePtr& node);
  // Gives back to the tenant's quota what is no longer pending.
  void SettleBacklog() {
    if (charged_.amount() - pending_ >= launcher_.counting_step()) charged_.Force(pending_);
  }
  // `node` has lost a handle, or gained a reader or memory, so perhaps only recipes keep it now.
  void Review(const plan::NodePtr& node);

  // Leaves the node stored, or failed with the error returned; or pending, if the queues have been
  // interrupted, as its holder may still want it.
  absl::Status Store(const plan::NodePtr& node, plan::Reason reason);

  // On failure, whatever could not be stored is still pending.
  absl::Status TryStore(plan::Task task);

  // Computes the pending root of `task` into memory of the caller's. `launch` is given its kernel,
  // with all that it reads stored. `result_bytes` is what that memory adds to the
  // kernel's needs.
  absl::Status Direct(const plan::Task& task, int64_t result_bytes,
                      absl::FunctionRef<absl::Status(plan::Kernel&&)> launch);

  // Repeats an attempt that runs out of memory, after freeing some and with leave to spill.
  absl::Status WithRoom(absl::FunctionRef<absl::Status()> attempt);
  Spilling spilling() const {
    return effort_ == Effort::kFreeMemoryOnly ? Spilling::kNo : Spilling::kYes;
  }

  // `free_memory` is called before an attempt is repeated.
  void OnShortage(std::function<void()> free_memory) { on_shortage_ = std::move(free_memory); }

  // Stores the values that keep released memory or old versions alive, where they are smaller.
  void Reclaim();
  // Another session has written the named buffer of which `node` is a version.
  void NoteSuperseded(const plan::Node& node);

  // Leaves nothing that the client holds waiting to read `node`.
  void StoreDependents(const plan::NodePtr& node, plan::Reason reason);

  // Stores or fails a new fold, unless it is better run together with its consumers.
  void Fold(const plan::NodePtr& fold);

  // Memory for a node that no kernel of the planner fills.
  absl::StatusOr<std::shared_ptr<memory::Block>> Allocate(const plan::Node& node);

  // Keeps a block on its device, to which it brings it back if need be.
  absl::StatusOr<memory::Pins> Pin(memory::Block& block, plan::Origin origin) {
    return launcher_.Pin(block, origin);
  }

  // These start the values that nothing pending consumes. One that does not fit stays pending.
  void StartStream(int stream, plan::Reason reason);
  void StartAll();
  // What StartAll would start.
  std::vector<plan::NodePtr> Unstarted();

  // Fails the values that the client holds and no kernel has computed, apart from fills and ranges.
  void FailUnstarted(const absl::Status& error);

  bool has_backlog() const;

 private:
  // How far it goes to get memory.
  enum class Effort : uint8_t { kFreeMemoryOnly, kSpill, kSpillAndFuseNothing };

  void StoreOrFail(const plan::NodePtr& node, plan::Reason reason);
  void LimitBacklog(const plan::NodePtr& node);
  plan::Plan PlanToFit(const plan::Task& task, plan::Outputs outputs, int64_t result_bytes);
  void PlanBands(const plan::Task& task, plan::Outputs outputs, plan::Plan& plan);
  absl::Status StoreKernel(const plan::Task& task, plan::Kernel kernel);
  absl::Status StoreStages(std::span<const plan::Stage> stages, int rank, plan::Reason reason);

  Launcher& launcher_;
  std::function<void()> on_shortage_;
  Effort effort_ = Effort::kFreeMemoryOnly;  // More only within WithRoom.
  int64_t pending_ = 0;
  tenant::Holding charged_;  // Lags behind `pending_`.
  // For each stream, what the client holds that has not been started.
  std::vector<plan::WatchList> unstarted_;
  // Memory that the client has released and only recipes keep.
  plan::WatchList orphans_;
  const int64_t reclaim_interval_;
  int64_t bytes_until_reclaim_;
};

}  // namespace arrayd::engine
