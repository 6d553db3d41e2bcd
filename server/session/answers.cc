#include "server/session/answers.h"

#include <utility>

namespace arrayd::session {

void Answers::Send(model::Completion completion) {
  counts_.NoteAnswer(std::chrono::steady_clock::now() - batch_began_, completion.status);
  completions_.SendNow(std::move(completion));
}

void Answers::SendLater(uint64_t id, Later later) {
  completions_.Promise();
  schedule::Notifier& notifier = queues_.notifier(later.stream);
  schedule::Events events = std::exchange(later.outcome.events, {});
  const int64_t held_bytes = later.held_bytes;
  notifier.After(
      std::move(events),
      [&completions = completions_, &counts = counts_, began = batch_began_, id,
       later = std::move(later)](absl::Status status) {
        engine::Verdict verdict =
            status.ok() ? later.outcome.Await() : engine::Verdict{std::move(status)};
        model::Completion completion{id, std::move(verdict.status), verdict.write_failed};
        if (completion.status.ok() && later.fill) completion.status = later.fill(completion);
        if (!completion.status.ok() && later.if_failed) later.if_failed();
        counts.NoteAnswer(std::chrono::steady_clock::now() - began, completion.status);
        completions.Send(std::move(completion));
      },
      held_bytes);
}

}  // namespace arrayd::session
