#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "server/session/idle_timer.h"
#include "server/session/interpreter.h"

namespace arrayd::session {

// One client's arrays, streams and transfers. Thread-safe.
class Session {
 public:
  // The right to apply one batch.
  class Turn {
   public:
    // It counts while it waits for the work that started when the session was idle.
    explicit Turn(Session& session) : session_(session), lock_(session.mutex_, std::defer_lock) {
      ++session.turns_;
      lock_.lock();
    }
    ~Turn();

    // Whether the batch is the next one, and not one already applied. Zero means the next.
    absl::StatusOr<bool> Admit(uint64_t sequence, int operations);
    uint64_t acknowledged() const { return session_.acknowledged_; }

    // Only after Admit has said yes.
    Interpreter& interpreter() { return *session_.interpreter_; }
    // Does what the session does when it falls idle.
    void StartBacklog() { session_.StartBacklog(); }

   private:
    Session& session_;
    std::unique_lock<std::mutex> lock_;
  };

  // Refused if the tenant has all the sessions that it may. `device` is as in Hello.
  static absl::StatusOr<std::shared_ptr<Session>> Open(Resources& resources, tenant::Tenant& tenant,
                                                       Completions::Sink sink,
                                                       bool resumable = false,
                                                       std::optional<std::string_view> device = {});
  ~Session();

  tenant::Tenant& tenant() const { return tenant_; }
  // How logs and administrators know it. Unlike its id, it is no secret.
  uint64_t number() const { return number_; }
  // The place of its default device.
  int home() const { return home_ != nullptr ? *home_ : 0; }
  tenant::Counts& counts() const { return meter_.counts(); }
  Transfers& transfers() { return transfers_; }
  Completions& completions() { return completions_; }

  int64_t bytes_in_use() const { return account_.usage().in_use; }
  // Taken in so far.
  int64_t operations() const { return counts().operations.value(); }
  // Whether it is in a batch, or has a completion or a transfer's bytes still to deliver.
  bool Owes();

  // How long it is since the session took or finished a batch; zero while it is in one.
  std::chrono::steady_clock::duration time_without_batches() const;

  // As Cancelling::Cancel; the session goes on. It waits until the work has been told to stop, or
  // until `give_up`.
  void CancelWork(uint64_t through, absl::FunctionRef<bool()> give_up);
  void Abandon(std::span<const uint64_t> completions);
  // Stops the work that nobody wants any more. To be called a few times a second, for as long as it
  // returns true or the session owes anything.
  bool StopUnwanted();
  // StopUnwanted calls `look`, which may be null, while batches keep the session's thread for long.
  void WhenHeldUp(std::function<void()> look);
  // As Cancelling's. The first is only for `look`.
  void LookAhead(absl::FunctionRef<void(ForsakenSearch&)> search) {
    state_->cancelling.LookAhead(search);
  }
  void CatchUp();

  // Stops its work and wakes whoever waits for it. Not during or after Close.
  void Cancel();
  // Cancels, and frees everything. The sink is not called afterwards. Any number of threads may.
  void Close();

 private:
  Session(Resources& resources, tenant::Tenant& tenant, Completions::Sink sink, bool resumable,
          tenant::Homes::Home home);

  void OnIdle();
  // Needs the lock.
  void StartBacklog();

  Resources& resources_;
  tenant::Tenant& tenant_;
  const uint64_t number_;
  const tenant::Homes::Home home_;
  const tenant::Activity::Meter meter_;
  memory::Account account_;
  Completions completions_;
  Transfers transfers_;
  std::atomic<int> turns_ = 0;
  std::atomic<bool> counted_ = true;  // Against the tenant's quota.
  std::once_flag closed_;
  std::atomic<std::chrono::steady_clock::time_point> last_turn_;

  // For those who use the state without a turn. Close takes it too.
  std::mutex outside_;
  bool closing_ = false;
  bool was_held_up_ = false;
  std::function<void()> look_;

  std::mutex mutex_;
  std::unique_ptr<State> state_;  // These two until Close.
  std::optional<Interpreter> interpreter_;
  uint64_t acknowledged_ = 0;

  IdleTimer idle_timer_;
};

}  // namespace arrayd::session
