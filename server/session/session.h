#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "server/session/idle_timer.h"
#include "server/session/interpreter.h"

namespace arrayd::session {

// One client's arrays, streams and transfers. Thread-safe.
class Session {
 public:
  // The right to apply one batch.
  class Turn {
   public:
    explicit Turn(Session& session) : session_(session), lock_(session.mutex_) { ++session.turns_; }
    ~Turn();

    // Whether the batch is the next one, and not one already applied. Zero means the next.
    absl::StatusOr<bool> Admit(uint64_t sequence);
    uint64_t acknowledged() const { return session_.acknowledged_; }

    // Only after Admit has said yes.
    Interpreter& interpreter() { return *session_.interpreter_; }

   private:
    Session& session_;
    std::unique_lock<std::mutex> lock_;
  };

  static absl::StatusOr<std::shared_ptr<Session>> Open(Resources& resources, tenant::Tenant& tenant,
                                                       Completions::Sink sink);
  Session(Resources& resources, tenant::Tenant& tenant, Completions::Sink sink);
  ~Session();

  tenant::Tenant& tenant() const { return tenant_; }
  Transfers& transfers() { return transfers_; }
  Completions& completions() { return completions_; }

  // How long it is since the session took or finished a batch; zero while it is in one.
  std::chrono::steady_clock::duration time_without_batches() const;

  // Stops its work and wakes whoever waits for it. Not during or after Close.
  void Cancel();
  // Cancels, and frees everything. The sink is not called afterwards.
  void Close();

 private:
  void OnIdle();

  Resources& resources_;
  tenant::Tenant& tenant_;
  memory::Account account_;
  Completions completions_;
  Transfers transfers_;
  std::atomic<int> turns_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_turn_;

  std::mutex mutex_;
  std::optional<Interpreter> interpreter_;  // Until Close.
  uint64_t acknowledged_ = 0;

  IdleTimer idle_timer_;
};

}  // namespace arrayd::session
