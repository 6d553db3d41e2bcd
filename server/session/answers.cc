#include "server/session/answers.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "proto/model/array_identity.h"

namespace arrayd::session {
namespace {

// A client takes an answer as word that its earlier writes have landed, but a read can overtake
// one.
void NoteOvertaken(const schedule::Events& writes, model::Completion& completion) {
  if (completion.stats.empty() && !std::ranges::all_of(writes, &kernels::Event::Ready)) {
    completion.stats.emplace(model::kWritesPendingKey, 1);
  }
}

}  // namespace

// The answers that wait for work. Whoever takes one out sends it.
class Answers::Owed {
 public:
  struct Answer {
    uint64_t id = 0;
    std::chrono::steady_clock::time_point began;
    Later later;
    schedule::Events earlier_writes;
  };
  // Empty once its answer has been revoked.
  using Slot = std::list<std::optional<Answer>>::iterator;

  Owed(Completions& completions, tenant::Counts& counts)
      : completions_(completions), counts_(counts) {}

  Slot Add(Answer answer) {
    const std::lock_guard lock(mutex_);
    return slots_.insert(slots_.end(), std::move(answer));
  }

  void Deliver(Slot slot, absl::Status status) {
    std::unique_lock lock(mutex_);
    const std::optional<Answer> answer = std::move(*slot);
    slots_.erase(slot);
    lock.unlock();
    if (answer) Send(*answer, std::move(status));
  }

  void Revoke(absl::FunctionRef<bool(uint64_t id)> chosen) {
    const std::lock_guard lock(mutex_);
    for (std::optional<Answer>& slot : slots_) {
      if (!slot || !chosen(slot->id)) continue;
      revoked_.push_back(*std::move(slot));
      slot.reset();
    }
  }

  void SendRevoked() {
    std::unique_lock lock(mutex_);
    const std::vector<Answer> revoked = std::exchange(revoked_, {});
    lock.unlock();
    for (const Answer& answer : revoked) Send(answer, engine::Cancelled());
  }

  void Send(const Answer& answer, absl::Status status) {
    const Later& later = answer.later;
    engine::Verdict verdict =
        status.ok() ? later.outcome.Await() : engine::Verdict{std::move(status)};
    model::Completion completion{answer.id, std::move(verdict.status), verdict.write_failed};
    if (completion.status.ok() && later.fill) completion.status = later.fill(completion);
    if (!completion.status.ok() && later.if_failed) later.if_failed();
    counts_.NoteAnswer(std::chrono::steady_clock::now() - answer.began, completion.status);
    NoteOvertaken(answer.earlier_writes, completion);
    completions_.Send(std::move(completion));
  }

 private:
  Completions& completions_;
  tenant::Counts& counts_;
  std::mutex mutex_;
  std::list<std::optional<Answer>> slots_;
  std::vector<Answer> revoked_;
};

Answers::Answers(Completions& completions, tenant::Counts& counts, engine::Engine& engine)
    : completions_(completions),
      counts_(counts),
      queues_(engine.queues()),
      errands_(engine.errands()),
      owed_(std::make_shared<Owed>(completions, counts)) {}

void Answers::Send(model::Completion completion) {
  counts_.NoteAnswer(std::chrono::steady_clock::now() - batch_began_, completion.status);
  if (errands_.any()) NoteOvertaken(errands_.EndsOfSharedWrites(), completion);
  completions_.SendNow(std::move(completion));
}

void Answers::SendLater(uint64_t id, Later later) {
  completions_.Promise();
  schedule::Notifier& notifier = queues_.notifier(later.stream);
  schedule::Events events = std::exchange(later.outcome.events, {});
  const int64_t held_bytes = later.held_bytes;
  Owed::Answer answer{id, batch_began_, std::move(later), errands_.EndsOfSharedWrites()};
  if (events.empty()) return owed_->Send(answer, absl::OkStatus());

  const auto slot = owed_->Add(std::move(answer));
  // Only now: a cancellation interrupts the queues, then revokes, and then stops the work.
  if (queues_.interrupted()) return owed_->Deliver(slot, engine::Cancelled());
  notifier.After(
      std::move(events),
      [owed = owed_, slot](absl::Status status) { owed->Deliver(slot, std::move(status)); },
      held_bytes);
}

void Answers::Revoke(absl::FunctionRef<bool(uint64_t id)> chosen) { owed_->Revoke(chosen); }

void Answers::SendRevoked() { owed_->SendRevoked(); }

}  // namespace arrayd::session
