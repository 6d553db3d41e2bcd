#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "proto/model/operation.h"
#include "server/session/write_news.h"

namespace arrayd::session {

// The completions that a session owes its client. Thread-safe.
class Completions {
 public:
  // Called from several threads, perhaps at once.
  using Sink = std::function<void(model::Completion&&)>;

  explicit Completions(Sink sink) : sink_(std::move(sink)) {}

  // Whether one more may be asked for.
  absl::Status CheckRoom() const;
  // Each Promise is followed by one Send.
  void Promise();
  void Send(model::Completion completion);
  // Without a Promise, from the thread that is in a batch.
  void SendNow(model::Completion&& completion);

  bool owing() const { return owed_ > 0; }
  // Whether all that were promised have been sent, waiting up to `patience` for that.
  bool Settle(std::chrono::milliseconds patience);

  // From now on each carries only that news: a cancelled kernel may have left another
  // session's bytes where its result or its status should be.
  void Cancel() { cancelled_ = true; }
  bool cancelled() const { return cancelled_; }

  const WriteNews& news() const { return news_; }

 private:
  const Sink sink_;
  WriteNews news_;
  std::atomic<bool> cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::atomic<int64_t> owed_ = 0;  // Changes under the lock.
};

absl::Status SessionEnded();

}  // namespace arrayd::session
