#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/errand.h"
#include "server/engine/buffer.h"
#include "server/schedule/queues.h"

namespace arrayd::engine {

using kernels::Cancelled;

// A session's launches that may not have ended, and who wants each. A launch is wanted while a
// value that it writes is alive, a reader or an event holds it, or a wanted launch reads its
// result. Nothing is counted as values come and go: another thread looks from time to time.
//
// Only the three Stop calls are for any thread.
class Errands {
 public:
  using Holder = std::weak_ptr<const void>;

  // What a launch touches. The first `reads` blocks are only read.
  struct Uses {
    int stream = 0;
    std::span<memory::Block* const> blocks;
    size_t reads = 0;
    std::span<plan::Node* const> results;  // The new values.
    bool is_write = false;                 // Whether it also writes into a buffer.
  };

  // While it lives, the launches into a buffer's memory are those of one write to `target`.
  // `version` is the buffer's own pointer, which the write may change.
  class Writing {
   public:
    Writing(Errands& errands, const plan::NodePtr& version, std::weak_ptr<Buffer> target);
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing();

   private:
    Errands& errands_;
    const plan::NodePtr& version_;
    const std::weak_ptr<Buffer> target_;
  };

  // What a stop has left behind.
  struct Damage {
    std::vector<plan::NodePtr> unfinished;  // Their memory may hold any bytes.
    // Named or mapped buffers that have lost a write, each null if it has been released.
    std::vector<BufferPtr> unwritten;
  };

  explicit Errands(schedule::Queues& queues) : queues_(queues) {}

  // As Queue::Submit. Refused while the queues are interrupted, and an error if stopped meanwhile.
  absl::StatusOr<memory::Fence> Submit(schedule::Queue& queue, const Uses& uses,
                                       absl::FunctionRef<absl::Status()> enqueue);

  // Whether any launch may still be queued. If not, the next five do nothing.
  bool any() const { return any_.load(std::memory_order_relaxed); }
  // While `holder` lives, the launches that end in these events are wanted.
  void Keep(const schedule::Events& ends, const Holder& holder);
  // While `event` lives, so is all that has been launched on the stream so far.
  void KeepStream(int stream, const Holder& event);
  // The unfinished launch that writes `block`, or null.
  std::shared_ptr<const kernels::Errand> WriterOf(const memory::Block& block);
  // The end of the stream's latest launch whose results nobody else can see, or null.
  std::shared_ptr<const kernels::Event> EndOfPrivateWork(int stream);
  // The ends of the writes to named or mapped buffers that may not have landed.
  schedule::Events EndsOfSharedWrites();

  // Stops what nobody wants, if the work has lasted since the call before. The `unwanted` values
  // count as gone. Returns whether any work is left.
  bool StopUnwanted(absl::FunctionRef<std::vector<Holder>()> unwanted);
  // These two need the queues to be interrupted, and TakeDamage to come before any further step.
  void StopCurrent();
  void StopAll();
  Damage TakeDamage();

 private:
  static constexpr uint64_t kNoWrite = UINT64_MAX;

  struct Entry {
    std::shared_ptr<kernels::Errand> errand;
    std::shared_ptr<const kernels::Event> end;
    uint64_t number = 0;
    int stream = 0;
    // The ends of the launches whose results it reads or updates. Only ever compared.
    absl::InlinedVector<const kernels::Event*, 4> sources;
    absl::InlinedVector<std::weak_ptr<plan::Node>, 1> results;  // With a write's version last.
    std::vector<Holder> readers;
    std::vector<Holder> events;
    bool is_write = false;
    std::weak_ptr<Buffer> target;
    bool is_given = false;  // It only makes a fill or a range, so StopAll spares it.
    bool seen = false;      // By StopUnwanted.
  };

  // These need the lock.
  void Add(Entry entry);
  void ForgetEnded();

  schedule::Queues& queues_;
  std::atomic<bool> any_ = false;
  std::atomic<uint64_t> writing_from_ = kNoWrite;
  uint64_t next_number_ = 0;

  std::mutex mutex_;
  std::shared_ptr<kernels::Errand> current_;  // While its stream is being called.
  // In order of launch. One that has been stopped is here only until TakeDamage.
  std::deque<Entry> entries_;
  size_t size_after_pruning_ = 0;
};

}  // namespace arrayd::engine
