#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "server/plan/watch_list.h"
#include "server/session/launcher.h"

namespace arrayd::session {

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

  // Leaves the node stored, or failed with the error returned.
  absl::Status Store(const plan::NodePtr& node, plan::Reason reason);

  // target[...] = value, where `value` has the target's shape and dtype and is the caller's alone.
  // On failure the target is unchanged.
  absl::Status Write(const plan::View& target, plan::NodePtr value);

  // Leaves `node` stored and free to be changed in place by an operation that does not fuse.
  absl::Status PrepareToUpdate(const plan::NodePtr& node, plan::Origin origin);

  // Moves a node with elements, for good, into memory that the client can map. On failure it stays
  // where it was.
  absl::Status Share(const plan::NodePtr& node, plan::Origin origin);

  // Leaves a node with elements stored in a published block.
  absl::Status Expose(const plan::NodePtr& node, plan::Origin origin);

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

  bool has_backlog() const;

 private:
  // How far it goes to get memory.
  enum class Effort : uint8_t { kFreeMemoryOnly, kSpill, kSpillAndFuseNothing };

  Spilling spilling() const {
    return effort_ == Effort::kFreeMemoryOnly ? Spilling::kNo : Spilling::kYes;
  }
  void LimitBacklog(const plan::NodePtr& node);
  plan::Plan PlanToFit(const plan::Task& task, plan::Outputs outputs, int64_t result_bytes);
  absl::Status TryStore(plan::Task task);
  void PlanBands(const plan::Task& task, plan::Outputs outputs, plan::Plan& plan);
  absl::Status StoreKernel(const plan::Task& task, const plan::Kernel& kernel);
  absl::StatusOr<plan::Kernel> Prepare(const plan::Task& task, int64_t result_bytes);
  absl::Status TryPrepareToUpdate(const plan::NodePtr& node, plan::Origin origin);
  absl::Status TryWrite(const plan::View& target, plan::NodePtr& value);
  bool WriteToNewBlock(const plan::View& target, const plan::NodePtr& value,
                       const plan::Kernel& kernel);
  absl::Status DetachFromDownloads(const plan::NodePtr& node, plan::Origin origin);
  absl::Status Relocate(const plan::NodePtr& node, plan::Origin origin, plan::Reason reason);
  absl::Status WithRoom(const std::function<absl::Status()>& attempt);
  void Reclaim();

  Launcher& launcher_;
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

}  // namespace arrayd::session
