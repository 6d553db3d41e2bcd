#include "client/src/transport/batcher.h"

#include <algorithm>
#include <thread>

namespace arrayd::client {
namespace {

using Take = BatchBuilder::Take;

// An operation leaves within two of these.
constexpr std::chrono::microseconds kFlushPeriod{450};

// The flusher keeps its beat through this many empty periods, so that a busy session never pays
// for waking it.
constexpr int kIdlePeriodsBeforeSleep = 20;

constexpr int kEarlyGrowth = 3;
constexpr int kLargestEarlyCount = 128;

}  // namespace

void Batcher::Add(const model::Operation& operation) {
  batch_.Add(operation);
  if (!std::holds_alternative<model::action::OpenStream>(operation.action) &&
      !std::holds_alternative<model::action::OpenPool>(operation.action)) {
    for (const model::Handle result : operation.results) held_.Add(result);
  }
  for (const model::Handle handle : operation.release) held_.Remove(handle);
  if (Tracer* tracer = link_.tracer()) AddSite(*tracer);
  Added();
}

void Batcher::Release(model::Handle handle) {
  if (has_released_all_) return;
  held_.Remove(handle);
  batch_.Release(handle);
  Added();
}

void Batcher::ReleaseAll() {
  for (const model::Handle handle : held_.TakeAll()) Release(handle);
  has_released_all_ = true;
  SendAll();
}

void Batcher::FinishTransfer(uint64_t transfer) {
  if (!link_.stream().resumable()) return;
  batch_.FinishTransfer(transfer);
  Added();
}

void Batcher::Wake() {
  asleep_ = false;
  wake_.notify_one();
}

// Each batch costs both ends a little, and a caller that waits must wait for all of the last one.
// The sum is least if batches grow as the square root of the operations since the last wait.
void Batcher::SealIfDue() {
  const bool has_ring = link_.stream().has_rings();
  if (has_ring || batch_.full()) Seal(Take::kAllButNewest);
  early_count_ = has_ring ? std::min(early_count_ + kEarlyGrowth, kLargestEarlyCount)
                          : BatchBuilder::kFullOperations;
}

void Batcher::Seal(Take take) {
  if (!link_.failed()) link_.stream().Send(batch_, take);
}

void Batcher::FlushUntilFailure(Lock& lock) {
  for (int idle_periods = 0; !link_.failed();) {
    wake_.wait(lock, [this] { return !asleep_ || link_.failed(); });
    uint64_t operations = 0;
    uint64_t batches = 0;
    // While callers send batches themselves, asking for the lock would only put them to sleep.
    lock.unlock();
    do {
      operations = batch_.operations_added();
      batches = batch_.batches_sealed();
      std::this_thread::sleep_for(kFlushPeriod);
    } while (batch_.operations_added() != operations && batch_.batches_sealed() != batches);
    lock.lock();

    if (batch_.operations_added() == operations) {
      Seal(Take::kAll);
    } else if (batch_.batches_sealed() == batches) {
      Seal(Take::kAllButNewest);
    }
    link_.poller().Await(lock, [this] { return all_written(); });

    const bool idle = batch_.operations_added() == operations;
    idle_periods = idle ? idle_periods + 1 : 0;
    if (idle_periods == kIdlePeriodsBeforeSleep) {
      idle_periods = 0;
      asleep_ = has_rested_ = true;
    }
  }
}

}  // namespace arrayd::client
