#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <thread>

#include "client/src/transport/at_exit.h"
#include "client/src/transport/fork.h"
#include "client/src/transport/survivors.h"
#include "client/src/transport/wire_session.h"

namespace arrayd::client {

// The sessions that stand behind one Connection, one after another: a forked child opens its own,
// and one that was lost may be opened again. Handles and replies go on counting, so those of an
// earlier session are known by their numbers. Such a handle is *stale*: a survivor is made again
// when it is first used, and any other throws.
class Succession {
 public:
  enum class Purpose : uint8_t { kAsk, kQueue };

  // Opens the first.
  Succession(const model::Address& address, const ConnectOptions& options,
             std::unique_ptr<PrivateDaemon> daemon);
  ~Succession();

  // These need no lock.
  std::mutex& mutex() { return mutex_; }
  const std::string& address() const { return address_text_; }
  const ConnectOptions& options() const { return options_; }
  // That of the latest session. It stays valid.
  const Welcome& welcome() const { return *welcome_.load(std::memory_order_acquire); }
  void ReopenWhenLost() { reopens_ = options_.reconnect && !is_private_; }
  // For good, once its writes have landed, or at once if the wait for them is interrupted, which it
  // then throws.
  void Close();

  // Null between two sessions, and after the last. Whoever lets go of the lock holds a copy.
  const std::shared_ptr<WireSession>& current() const { return current_; }
  // Whether Prepare has nothing to do, unless a handle is stale.
  bool is_ready() const {
    return current_ != nullptr && end_.ok() && !current_->link.failed() &&
           !current_->batcher.has_rested() && current_->has_room();
  }
  bool has_stale_handles() const { return last_stale_ != 0; }
  bool IsStale(model::Handle handle) const { return handle != 0 && handle <= last_stale_; }
  // Returns with a live session that has all of `handles`, or throws.
  void Prepare(Lock& lock, Purpose purpose, std::span<const model::Handle> handles = {});
  // After Prepare: what that session calls a stale handle.
  const Survivor& Renewed(model::Handle handle) { return *survivors_.Find(handle); }
  model::Handle Translated(model::Handle handle) {
    return IsStale(handle) ? Renewed(handle).handle : handle;
  }
  // What callers know as the first handle over the buffer that the session has just attached.
  model::Handle FirstHandle(Lock& lock, const model::Completion& attached);

  // Whether the reply is of an earlier session. If so, it is done from now on.
  bool Outlived(Reply& reply);

  model::Handle NewHandle() { return ++last_handle_; }
  Survivors& survivors() { return survivors_; }

 private:
  // What is still owed fails with `reason`.
  void End(std::string_view reason, const std::function<void()>& check_interrupt);
  void Adopt(std::shared_ptr<WireSession> session);
  // Leaves no current session. `loss` is what its stale handles throw.
  std::shared_ptr<WireSession> Retire(const absl::Status& loss, Survivor::Writes writes);
  void CatchUp(Lock& lock, WireSession& session);
  void Reopen(Lock& lock);
  void AwaitReopening(Lock& lock);
  void Revive(Lock& lock, model::Handle handle);
  absl::Status AttachAgain(Lock& lock, WireSession& session, model::Handle handle,
                           model::action::Attach attach);

  void BeforeFork() noexcept;
  void InChild() noexcept;
  void OnExit();

  const std::string address_text_;
  const ConnectOptions options_;
  const Credentials credentials_;
  const bool is_private_;
  std::atomic<bool> reopens_ = false;
  std::atomic<const Welcome*> welcome_ = nullptr;

  std::mutex mutex_;
  std::list<Welcome> welcomes_;
  Survivors survivors_;
  std::shared_ptr<WireSession> current_;
  model::Handle last_handle_ = 0;
  model::Handle last_stale_ = 0;
  uint64_t last_stale_reply_ = 0;
  std::map<model::Handle, absl::Status> losses_;  // By the last handle that each concerns.

  absl::Status end_;  // Why there will be no other session.
  bool is_inherited_ = false;
  bool has_queued_writes_ = false;  // At a fork: whether the daemon has all that were made.
  std::optional<std::thread::id> reopener_;
  uint64_t reopenings_ = 0;
  absl::Status reopening_;  // How the latest ended.

  std::optional<AtFork> at_fork_;
  std::optional<AtExit> at_exit_;
};

}  // namespace arrayd::client
