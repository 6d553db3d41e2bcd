#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "server/engine/engine.h"
#include "server/session/answers.h"
#include "server/session/forsaken.h"

namespace arrayd::session {

// Lets other threads stop a session's work, while the session's own may be deep in an operation.
//
// A stopped kernel leaves another tenant's bytes in its result, and the short path would read them
// without looking. So kernels are stopped only while the session's thread is in a Scope or is
// itself doing it, and it marks their results as failed before it goes on.
class Cancelling {
 public:
  // Around each operation that does not take the short path. Without one it is around the work
  // that starts when the session is idle.
  class Scope {
   public:
    Scope(Cancelling& cancelling, const model::Operation* operation);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

    // If so, the operation is to be left out.
    bool is_forsaken() const { return is_forsaken_; }

   private:
    Cancelling& cancelling_;
    bool is_forsaken_ = false;
  };

  Cancelling(engine::Engine& engine, Answers& answers) : engine_(engine), answers_(answers) {}

  // These two are for whoever has the session's turn.
  void BeginBatch(uint64_t sequence) {
    Attend();
    batch_.store(sequence, std::memory_order_relaxed);
  }
  // Also after each batch.
  void Attend() {
    if (attention_) AttendToRequests();
  }

  // These three are for an operation in its Scope.

  // An error once it has been cancelled, or the client has stopped waiting for it.
  absl::Status CheckWanted();
  // Holds up the session until the events have happened, or CheckWanted fails. Calls `on_news`
  // first, and whenever more handles may be forsaken.
  absl::Status Await(const schedule::Events& ends, absl::FunctionRef<void()> on_news = [] {});
  std::vector<model::Handle> ForsakenHandles();

  // The rest is for any thread.

  // Stops all work of the batches up to `through`, and of those that have been taken in. If
  // `is_due` afterwards, that takes an Attend.
  void Cancel(uint64_t through);
  bool is_due() const { return due_; }

  // The client no longer waits for these completions.
  void Abandon(std::span<const uint64_t> completions);
  // `search` is shown the operations that are still to come, and those of the present batch.
  void LookAhead(absl::FunctionRef<void(ForsakenSearch&)> search);
  // None of those operations is left.
  void CatchUp();

 private:
  void AttendToRequests();
  // These need the lock.
  void StopAll();
  void Settle();
  bool IsPointless(const model::Operation& operation) const;

  engine::Engine& engine_;
  Answers& answers_;
  std::atomic<uint64_t> batch_ = 0;
  // Each side sets one of these two and then reads the other, so the session's thread takes the
  // lock only when there is something to do. `current_` is good while the lock is held.
  std::atomic<const model::Operation*> current_ = nullptr;
  std::atomic<bool> attention_ = false;
  std::atomic<bool> due_ = false;       // Changes under the lock.
  std::atomic<bool> has_news_ = false;  // Wakes Await.

  std::mutex mutex_;
  uint64_t through_ = 0;
  bool has_stopped_all_ = false;  // Since the last Settle.
  Forsaken forsaken_;
};

}  // namespace arrayd::session
