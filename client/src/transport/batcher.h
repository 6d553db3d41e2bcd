#pragma once

#include <condition_variable>
#include <cstdint>

#include "client/src/transport/batch_builder.h"
#include "client/src/transport/held_handles.h"
#include "client/src/transport/link.h"

namespace arrayd::client {

// Decides when operations leave: when a caller waits, when a batch is full, or within a
// millisecond. Through a ring they also leave early, so that the daemon works meanwhile.
class Batcher {
 public:
  explicit Batcher(Link& link) : link_(link) {}

  void Add(const model::Operation& operation);
  void AddBorrowed(const model::BorrowedOperation& operation) {
    batch_.Add(operation);
    if (operation.result != 0) held_.Add(operation.result);
    if (Tracer* tracer = link_.tracer()) AddSite(*tracer);
    Added();
  }
  void Release(model::Handle handle);
  // Of every array and event. Later calls of Release do nothing.
  void ReleaseAll();
  // Tells the daemon that it need not keep the transfer for a resume.
  void FinishTransfer(uint64_t transfer);

  void SendAll() {
    early_count_ = kFirstEarlyCount;
    Seal(BatchBuilder::Take::kAll);
  }
  bool all_written() const { return link_.failed() || link_.stream().all_written(); }
  // Whether it has had nothing to send for about 10 ms, at some time since EndRest.
  bool has_rested() const { return has_rested_; }
  void EndRest() { has_rested_ = false; }

  // The body of the thread that sends what no caller does. Wake ends it once the link has failed.
  void FlushUntilFailure(Lock& lock);
  void Wake();

 private:
  static constexpr int kFirstEarlyCount = 6;

  void AddSite(Tracer& tracer) {
    if (const uint32_t site = tracer.ChangedSite()) batch_.SetSite(site);
  }
  void Added() {
    if (batch_.closed_count() >= early_count_ || batch_.full()) SealIfDue();
    if (asleep_) Wake();
  }
  void SealIfDue();
  void Seal(BatchBuilder::Take take);

  Link& link_;
  BatchBuilder batch_;
  HeldHandles held_;  // Of arrays and events.
  bool has_released_all_ = false;
  int early_count_ = kFirstEarlyCount;
  bool asleep_ = true;
  bool has_rested_ = true;
  std::condition_variable wake_;
};

}  // namespace arrayd::client
