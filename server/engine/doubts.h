#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "kernels/errand.h"
#include "server/plan/node.h"
#include "server/schedule/queue.h"

namespace arrayd::engine {

// What may be wrong with a buffer that only running shows. Null means nothing.
struct Doubt;
using DoubtPtr = std::shared_ptr<Doubt>;

// A stored uint64 by which a kernel reports on its work. From `limit` up, that has failed.
struct StatusWord {
  plan::NodePtr node;
  uint64_t limit = 1;
};

struct Verdict {
  absl::Status status;
  bool write_failed = false;  // If so, nothing reports it again.
};

// One session's doubts. A doubt is open until the status words behind it have come back. It may
// then spoil its buffer for good, or hold failed writes, which are reported once.
//
// The two Judge calls and UnwantedWords are for any thread; the rest is for the session's.
class Doubts {
 public:
  using Describer = std::function<absl::Status(uint64_t word)>;

  // While `interrupted` is set, it does not wait for the device.
  void Heed(const std::atomic<bool>& interrupted) { interrupted_ = &interrupted; }

  // Spoils, if the word that `readback` brings is not below its limit, or if the `writer` of that
  // word, which may be null, is stopped.
  DoubtPtr Check(StatusWord word, schedule::Queue::Readback readback, Describer describe,
                 std::shared_ptr<const kernels::Errand> writer);
  static DoubtPtr Spoiled(absl::Status error);
  DoubtPtr Merge(DoubtPtr a, DoubtPtr b) {
    if (a == nullptr && b == nullptr) return nullptr;
    return MergeAny(std::move(a), std::move(b));
  }
  // The doubt of a buffer after a user's write, which fails if `operands` spoils.
  DoubtPtr AfterWrite(DoubtPtr target, DoubtPtr operands, uint64_t buffer, int stream);

  // The words that may yet show that it spoils, or the error if it is known to.
  absl::StatusOr<std::vector<StatusWord>> OpenWords(const DoubtPtr& doubt);
  // `word` says the same as they do.
  void Summarize(const DoubtPtr& doubt, StatusWord word);

  // What to wait for before judging: a doubt, or the writes of some streams.
  void AddEvents(const DoubtPtr& doubt, schedule::Events& events);
  void AddEventsOfWrites(absl::FunctionRef<bool(int stream)> chosen, schedule::Events& events);
  // These report one buffer's failed writes at a time.
  Verdict Judge(const DoubtPtr& doubt);
  Verdict JudgeWrites();

  // Settles what has come back, and lets go of its words.
  void Tidy();
  bool has_words() const { return !words_.empty(); }
  // The words that are kept only for doubts which nobody can ask about any more.
  std::vector<std::weak_ptr<const void>> UnwantedWords();

  struct FailedWrite;

 private:
  using FailedWrites = std::vector<std::shared_ptr<FailedWrite>>;

  DoubtPtr MergeAny(DoubtPtr a, DoubtPtr b);
  DoubtPtr Add(DoubtPtr doubt);
  // These need the lock.
  bool TrySettle(Doubt& doubt);
  void NoteFailedWrite(Doubt& doubt, const absl::Status& error);
  void SettleAll();
  static Verdict Report(const FailedWrites& writes);

  const std::atomic<bool>* interrupted_ = nullptr;
  std::mutex mutex_;
  std::deque<DoubtPtr> open_;  // Each comes after those that it depends on.
  FailedWrites unreported_;
  // Nodes may die only in the session's thread, so a doubt does not own its word.
  std::deque<std::pair<DoubtPtr, plan::NodePtr>> words_;
};

}  // namespace arrayd::engine
