#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "server/engine/engine.h"
#include "server/session/completions.h"

namespace arrayd::session {

// Completes operations, at once or when their work has ended.
class Answers {
 public:
  // Fills in what a successful completion carries, or says why it has failed after all.
  using Filler = std::function<absl::Status(model::Completion&)>;

  struct Later {
    int stream = 0;
    engine::Outcome outcome;
    Filler fill;
    int64_t held_bytes = 0;
    std::function<void()> if_failed;
  };

  Answers(Completions& completions, tenant::Counts& counts, engine::Engine& engine);

  // The latency of answers counts from here.
  void BeginBatch() { batch_began_ = std::chrono::steady_clock::now(); }

  void Send(model::Completion completion);
  void SendLater(uint64_t id, Later later);

  // These two are for any thread. The first decides, without blocking, that the chosen answers
  // which wait for work will say "cancelled". The second sends them.
  void Revoke(absl::FunctionRef<bool(uint64_t id)> chosen);
  void SendRevoked();

 private:
  class Owed;

  Completions& completions_;
  tenant::Counts& counts_;
  schedule::Queues& queues_;
  engine::Errands& errands_;
  const std::shared_ptr<Owed> owed_;  // The streams' notifiers outlive this.
  std::chrono::steady_clock::time_point batch_began_;
};

}  // namespace arrayd::session
